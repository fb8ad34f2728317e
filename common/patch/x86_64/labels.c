// A function that takes the address of one label may add any distance to it, as from a table of
// `&&label - &&base`. Such a table has no known form, so each instruction is taken for a label if
// the stack is there as it is at an indirect jump. A label at the entry leads to a refusal, so that
// needs a table which shows it.
#include "common/patch/x86_64/labels.h"

#include <string.h>

#include "common/patch/x86_64/decode.h"

enum { WATCHED_BYTES = 32, MOST_BASES = 8, MOST_TABLES = 32, PREFIX_NOTRACK = 0x3e };

typedef struct {
    const ElfImage *image;
    const PatchFunction *function;
    const ElfFrame *cold;
    size_t first; // the offset of the watched bytes
    bool marks_entry;
    ElfRows rows;
    uint32_t starts;  // of the instructions seen so far
    uint32_t markers; // those that are endbr64
    ElfRules rules[WATCHED_BYTES];
    uint32_t reachable;
    uint64_t bases[MOST_BASES];
    size_t base_count;
    uint64_t tables[MOST_TABLES];
    size_t table_count;
} Search;

static bool is_own_code(const Search *search, uint64_t address)
{
    return (address >= search->function->start && address < search->function->end) ||
           (address >= search->cold->start && address < search->cold->end);
}

static void add_once(uint64_t *items, size_t *count, size_t most, uint64_t item)
{
    for (size_t i = 0; i < *count; i++)
        if (items[i] == item)
            return;
    if (*count < most)
        items[(*count)++] = item;
}

static void note_address(Search *search, uint64_t address)
{
    if (is_own_code(search, address))
        add_once(search->bases, &search->base_count, MOST_BASES, address);
    else if (elf_image_bytes(search->image, address, 1))
        add_once(search->tables, &search->table_count, MOST_TABLES, address);
}

static void note_operands(Search *search, const uint8_t *bytes, const X86Instruction *instruction)
{
    if (instruction->field_at && instruction->kind == X86_PLAIN)
        note_address(search, instruction->target);
    if (instruction->field_at || elf_image_header(search->image)->e_type != ET_EXEC)
        return;
    for (size_t at = instruction->opcode_at + 1; at + sizeof(int32_t) <= instruction->size; at++)
        note_address(search, x86_read_int32(bytes + at));
}

// Without unwind data, they are the same everywhere.
static ElfRules rules_at(Search *search, uint64_t address)
{
    return search->function->has_frame && elf_rows_seek(&search->rows, address) ? search->rows.rules
                                                                                : (ElfRules){0};
}

static void note_jump(Search *search, uint64_t address, bool needs_marker)
{
    ElfRules rules = rules_at(search, address);
    for (uint32_t left = needs_marker ? search->markers : search->starts; left; left &= left - 1)
        if (patch_rules_equal(&rules, &search->rules[__builtin_ctz(left)]))
            search->reachable |= left & -left;
}

// Visits the instructions that start before `end`, until one is not understood.
static void sweep(Search *search, size_t end,
                  void (*visit)(Search *, size_t at, const X86Instruction *))
{
    const PatchFunction *function = search->function;
    size_t size = function->end - function->start;
    if (function->has_frame)
        elf_rows_begin(&search->rows, &function->frame);
    X86Instruction instruction;
    for (size_t at = 0;
         at < end && at < size &&
         x86_decode(function->bytes + at, size - at, function->start + at, &instruction);
         at += instruction.size)
        visit(search, at, &instruction);
}

static void note_start(Search *search, size_t at, const X86Instruction *instruction)
{
    bool is_marker = x86_is_endbr(search->function->bytes + at, instruction->size);
    search->marks_entry |= is_marker && at == 0;
    if (at < search->first)
        return;
    size_t bit = at - search->first;
    search->starts |= UINT32_C(1) << bit;
    search->markers |= (uint32_t)is_marker << bit;
    search->rules[bit] = rules_at(search, search->function->start + at);
}

static void note_instruction(Search *search, size_t at, const X86Instruction *instruction)
{
    const uint8_t *bytes = search->function->bytes + at;
    note_operands(search, bytes, instruction);
    // A compiler that marks the entry as a target of indirect branches marks the labels too.
    if (instruction->kind == X86_INDIRECT_JUMP && !instruction->field_at)
        note_jump(search, search->function->start + at,
                  search->marks_entry && bytes[0] != PREFIX_NOTRACK);
}

static bool table_leads_to_entry(const Search *search, uint64_t table, size_t width, uint64_t base)
{
    size_t size;
    const uint8_t *bytes = elf_image_bytes_from(search->image, table, &size);
    bool has_entry = false, has_other = false;
    unsigned unused_bits = 64 - 8 * width;
    // Deep in a long function every short distance is its own code, and no table would end.
    uint64_t to_entry = search->function->start - base;
    if ((int64_t)(to_entry << unused_bits) >> unused_bits != (int64_t)to_entry)
        return false;
    for (size_t at = 0; at + width <= size && !(has_entry && has_other); at += width) {
        uint64_t distance = 0;
        memcpy(&distance, bytes + at, width);
        uint64_t target = base + ((int64_t)(distance << unused_bits) >> unused_bits);
        if (!is_own_code(search, target))
            break;
        has_entry |= target == search->function->start;
        has_other |= target != search->function->start;
    }
    return has_entry && has_other;
}

static bool has_distance_to_entry(const Search *search)
{
    for (size_t i = 0; i < search->base_count; i++)
        for (size_t j = 0; j < search->table_count; j++)
            for (size_t width = 1; width <= sizeof(uint64_t); width *= 2)
                if (table_leads_to_entry(search, search->tables[j], width, search->bases[i]))
                    return true;
    return false;
}

uint32_t x86_find_labels(const PatchPlanner *planner, const PatchFunction *function,
                         const ElfFrame *cold, uint64_t from)
{
    Search search = {.image = planner->image,
                     .function = function,
                     .cold = cold,
                     .first = from - function->start};
    sweep(&search, search.first + WATCHED_BYTES, note_start);
    sweep(&search, SIZE_MAX, note_instruction);
    if (search.first)
        return search.base_count ? search.reachable : 0;
    uint32_t labels = search.base_count ? search.reachable & ~UINT32_C(1) : 0;
    if ((search.reachable & 1) && (patch_survey_lists_as_label(&planner->survey, function->start) ||
                                   has_distance_to_entry(&search)))
        labels |= 1;
    return labels;
}
