#include "common/patch/aarch64/return_use.h"

#include "common/patch/aarch64/instruction.h"

typedef struct {
    PatchPlanner *planner;
    const PatchFunction *function;
    ReturnUse use;
    ReturnUse *tail_use;
    ElfRules rules;
    bool is_link_intact; // x30 is not yet overwritten, going straight down from the entry
    bool has_frame_record;
} Scan;

static bool is_load_or_store(uint32_t word)
{
    return (word & 0x0a000000) == 0x08000000;
}

static bool is_pair(uint32_t word)
{
    return (word & 0x3a000000) == 0x28000000;
}

static bool transfers_link(uint32_t word)
{
    bool is_vector = (word >> 26) & 1;
    return is_load_or_store(word) && !is_vector &&
           (a64_register(word, A64_RD) == A64_LR ||
            (is_pair(word) && a64_register(word, A64_RT2) == A64_LR));
}

static bool is_load(uint32_t word)
{
    return word & (is_pair(word) ? 0x00400000 : 0x00c00000);
}

static bool is_data_processing(uint32_t word)
{
    return (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
}

static bool overwrites_link(const A64Instruction *instruction)
{
    uint32_t word = instruction->word;
    bool reads_system_register = (word & 0xfff00000) == 0xd5300000;
    bool converts_from_vector = (word & 0x5f20fc00) == 0x1e200000;
    return a64_is_call(instruction) || (transfers_link(word) && is_load(word)) ||
           ((is_data_processing(word) || instruction->kind == A64_LITERAL ||
             reads_system_register || converts_from_vector) &&
            a64_register(word, A64_RD) == A64_LR);
}

// A move, an addition or a subtraction from x30, or a store of it to anywhere but the stack or the
// shadow call stack.
static bool copies_link(uint32_t word)
{
    enum { SHADOW_STACK = 18 };
    unsigned base = a64_register(word, A64_RN);
    bool is_move = (word & 0xffe0ffe0) == 0xaa0003e0 && a64_register(word, A64_RM) == A64_LR;
    bool is_addition = (word & 0x9f800000) == 0x91000000 && base == A64_LR;
    return is_move || is_addition ||
           (transfers_link(word) && !is_load(word) && base != A64_SP && base != SHADOW_STACK);
}

// A 64-bit load or store, of a register other than x30, at the place where x30 is saved.
static bool addresses_slot(const Scan *scan, uint32_t word)
{
    if ((word & 0xff800000) != 0xf9000000 || a64_register(word, A64_RD) == A64_LR)
        return false;
    unsigned base = a64_register(word, A64_RN);
    uint64_t offset = ((word >> 10) & 0xfff) * 8;
    if (base == A64_FP && scan->has_frame_record)
        return offset == 8;
    return scan->rules.return_rule == ELF_RETURN_SAVED && scan->rules.cfa_register == (int)base &&
           offset == (uint64_t)scan->rules.cfa_offset + scan->rules.return_offset;
}

static void check_tail_call(Scan *scan, const A64Instruction *instruction)
{
    const PatchFunction *function = scan->function;
    if (a64_is_direct_jump(instruction) &&
        (instruction->target < function->start || instruction->target >= function->end))
        *scan->tail_use = return_use_max(*scan->tail_use,
                                         patch_tail_call_use(scan->planner, instruction->target));
}

static void scan_instruction(Scan *scan, uint64_t address)
{
    const PatchFunction *function = scan->function;
    A64Instruction instruction = a64_decode(function->bytes + (address - function->start), address);
    uint32_t word = instruction.word;
    // Compilers strip the signature from a return address before they hand it to the program.
    if (word == A64_XPACLRI || (scan->is_link_intact && copies_link(word)))
        scan->use = return_use_max(scan->use, RETURN_READ);
    if (addresses_slot(scan, word))
        scan->use = return_use_max(scan->use, is_load(word) ? RETURN_READ : RETURN_WRITTEN);
    if (scan->rules.return_rule == ELF_RETURN_IN_PLACE)
        check_tail_call(scan, &instruction);
    // add x29, sp, #n
    scan->has_frame_record |=
        scan->is_link_intact && (word & 0xffc003ff) == 0x910003fd &&
        scan->rules.return_rule == ELF_RETURN_SAVED &&
        (uint64_t)scan->rules.cfa_offset + scan->rules.return_offset == ((word >> 10) & 0xfff) + 8;
    if (scan->is_link_intact && overwrites_link(&instruction))
        scan->is_link_intact = false;
}

ReturnUse a64_return_use(PatchPlanner *planner, const PatchFunction *function, ReturnUse *tail_use)
{
    Scan scan = {.planner = planner,
                 .function = function,
                 .tail_use = tail_use,
                 .rules = planner->backend->entry_rules,
                 .is_link_intact = true};
    ElfRows rows;
    bool has_rows = function->has_frame;
    if (has_rows)
        elf_rows_begin(&rows, &function->frame);
    for (uint64_t at = function->start; at + A64_SIZE <= function->end; at += A64_SIZE) {
        if (has_rows && at >= rows.end) {
            has_rows = elf_rows_seek(&rows, at);
            scan.rules = has_rows ? rows.rules : planner->backend->entry_rules;
        }
        scan_instruction(&scan, at);
    }
    return scan.use;
}

// [bti c;] adrp x16, slot; ldr x17, [x16, :lo12:slot]; ...
uint64_t a64_import_slot(const ElfImage *image, uint64_t address)
{
    const uint8_t *bytes = elf_image_bytes(image, address, 3 * A64_SIZE);
    if (!bytes)
        return 0;
    size_t at = a64_is_bti(a64_word(bytes)) ? A64_SIZE : 0;
    A64Instruction page = a64_decode(bytes + at, address + at);
    uint32_t load = a64_word(bytes + at + A64_SIZE);
    if ((page.word & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    return page.target + ((load >> 10) & 0xfff) * 8;
}
