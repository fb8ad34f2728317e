#include "common/patch/x86_64/return_use.h"

#include "common/patch/x86_64/disassembler.h"
#include "common/patch/x86_64/lanes.h"
#include "common/patch/x86_64/sweep.h"

// As ModRM numbers them.
enum { RSP = 4, RBP = 5, SIB_RSP = 0x24 };

typedef struct {
    PatchPlanner *planner;
    const PatchFunction *function;
    ReturnUse use;
    ReturnUse *tail_use;

    // The code being looked at, in which the return address is at `displacement(%base)`.
    size_t start;
    size_t end;
    unsigned base;
    int64_t displacement;

    bool has_candidate;
} Scan;

static bool decode(const Scan *scan, size_t at, X86Instruction *instruction)
{
    const PatchFunction *function = scan->function;
    return at < scan->end && x86_decode(function->bytes + at, function->available - at,
                                        function->start + at, instruction);
}

static bool addresses_slot(const Scan *scan, const uint8_t *bytes,
                           const X86Instruction *instruction)
{
    const uint8_t *operand = bytes + instruction->modrm_at;
    unsigned mod = operand[0] >> 6;
    if (!instruction->modrm_at || mod == 3 || (operand[0] & 7) != scan->base ||
        instruction->field_at || (instruction->rex & (X86_REX_B | X86_REX_X)))
        return false;
    if (scan->base == RSP && *++operand != SIB_RSP)
        return false;
    // EVEX scales its 8-bit displacements, and does not handle return addresses.
    if (mod == 1 && instruction->is_vector && instruction->opcode_at >= 4)
        return false;
    int64_t displacement = mod == 0   ? 0
                           : mod == 1 ? (int8_t)operand[1]
                                      : x86_read_int32(operand + 1);
    return displacement == scan->displacement;
}

// `lea`, hints, and the `lock or $0, (%rsp)` that serves as a fence.
static bool ignores_value(const uint8_t *bytes, const X86Instruction *instruction)
{
    if (instruction->map == 0 && instruction->opcode == 0x83)
        return bytes[instruction->size - 1] == 0 && ((bytes[instruction->modrm_at] >> 3) & 7) < 2;
    if (instruction->map == 0)
        return instruction->opcode == 0x8d;
    return instruction->map == 1 && instruction->opcode >= 0x18 && instruction->opcode <= 0x1f;
}

static void check_access(Scan *scan, size_t at, const X86Instruction *instruction)
{
    const uint8_t *bytes = scan->function->bytes + at;
    if (addresses_slot(scan, bytes, instruction) && !ignores_value(bytes, instruction)) {
        bool stores = x86_instruction_stores(scan->planner, bytes, instruction);
        scan->use = return_use_max(scan->use, stores ? RETURN_WRITTEN : RETURN_READ);
    }
}

static void check_tail_call(Scan *scan, const X86Instruction *instruction)
{
    const PatchFunction *function = scan->function;
    ReturnUse use = RETURN_UNUSED;
    if (instruction->kind == X86_INDIRECT_JUMP && instruction->field_at)
        use = patch_import_use(scan->planner, instruction->target);
    else if (x86_is_direct_jump(instruction) &&
             (instruction->target < function->start || instruction->target >= function->end))
        use = patch_tail_call_use(scan->planner, instruction->target);
    *scan->tail_use = return_use_max(*scan->tail_use, use);
}

static void decode_row(Scan *scan)
{
    bool is_on_top = scan->base == RSP && scan->displacement == 0;
    X86Instruction instruction;
    for (size_t at = scan->start; decode(scan, at, &instruction); at += instruction.size) {
        check_access(scan, at, &instruction);
        if (is_on_top)
            check_tail_call(scan, &instruction);
    }
}

// The displacement's first byte, behind the SIB byte for rsp or a ModRM byte for rbp.
static inline Lanes may_address_slot(const uint8_t *bytes, size_t offset, const void *context)
{
    (void)offset;
    const Scan *scan = context;
    uint8_t mask = scan->base == RSP ? 0xff : 0xc7, before = scan->base == RSP ? SIB_RSP : 0x45;
    return (Lanes)(((lanes_load(bytes) & mask) == before) &
                   (lanes_load(bytes + 1) == (uint8_t)scan->displacement));
}

static inline void note_candidate(size_t offset, void *context)
{
    Scan *scan = context;
    const uint8_t *field = scan->function->bytes + scan->start + offset + 1;
    bool is_long = scan->displacement > INT8_MAX;
    scan->has_candidate |= !is_long || (scan->start + offset + 5 <= scan->end &&
                                        x86_read_int32(field) == scan->displacement);
}

static void scan_row(Scan *scan, const ElfRules *rules)
{
    bool is_by_rsp = rules->cfa_register == X86_DWARF_RSP;
    if (rules->return_rule == ELF_RETURN_ELSEWHERE || (is_by_rsp && rules->cfa_offset < 8))
        scan->use = RETURN_WRITTEN;
    if (rules->return_rule != ELF_RETURN_SAVED ||
        (!is_by_rsp && rules->cfa_register != X86_DWARF_RBP))
        return;
    scan->base = is_by_rsp ? RSP : RBP;
    scan->displacement = (int64_t)((uint64_t)rules->cfa_offset + rules->return_offset);
    // With nothing pushed there may be tail calls. Such rows are short, or are a small function.
    scan->has_candidate = scan->displacement == 0;
    if (!scan->has_candidate && scan->end - scan->start > 2)
        lanes_search(scan->function->bytes + scan->start, scan->end - scan->start,
                     scan->function->available - scan->start, may_address_slot, note_candidate,
                     scan);
    if (scan->has_candidate)
        decode_row(scan);
}

static void scan_by_rows(Scan *scan)
{
    const PatchFunction *function = scan->function;
    ElfRows rows;
    elf_rows_begin(&rows, &function->frame);
    if (!elf_rows_seek(&rows, function->start))
        return;
    do {
        scan->start = rows.start > function->start ? rows.start - function->start : 0;
        scan->end = (rows.end < function->end ? rows.end : function->end) - function->start;
        scan_row(scan, &rows.rules);
    } while (rows.end < function->end && elf_rows_next(&rows));
}

// How far the instruction moves the stack pointer down, for the forms that prologues use.
static int64_t stack_growth(const uint8_t *bytes, const X86Instruction *instruction)
{
    uint8_t opcode = instruction->map == 0 ? instruction->opcode : 0;
    const uint8_t *modrm = bytes + instruction->modrm_at;
    if ((opcode & 0xf8) == 0x50 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
        (opcode == 0xff && (*modrm & 0x38) == 0x30))
        return 8;
    if ((opcode & 0xf8) == 0x58 || opcode == 0x8f || opcode == 0x9d)
        return -8;
    if ((opcode != 0x81 && opcode != 0x83) || instruction->rex != 0x48 ||
        (*modrm != 0xec && *modrm != 0xc4))
        return 0;
    int64_t amount = opcode == 0x83 ? (int8_t)modrm[1] : x86_read_int32(modrm + 1);
    return *modrm == 0xec ? amount : -amount;
}

// Without CFI, follows the stack pointer up to the first return, or until a frame pointer is set.
static void scan_by_walking(Scan *scan)
{
    const PatchFunction *function = scan->function;
    scan->end = function->end - function->start;
    scan->base = RSP;
    bool is_slot_known = true;
    X86Instruction instruction;
    for (size_t at = 0; decode(scan, at, &instruction); at += instruction.size) {
        const uint8_t *bytes = function->bytes + at;
        check_tail_call(scan, &instruction);
        if (is_slot_known)
            check_access(scan, at, &instruction);
        if (!is_slot_known || scan->base == RBP)
            continue;
        scan->displacement += stack_growth(bytes, &instruction);
        if (scan->displacement < 0)
            scan->use = RETURN_WRITTEN;
        if (instruction.size == 3 && memcmp(bytes, "\x48\x89\xe5", 3) == 0) // mov %rsp, %rbp
            scan->base = RBP;
        is_slot_known = !x86_ends_flow(&instruction);
    }
}

ReturnUse x86_return_use(PatchPlanner *planner, const PatchFunction *function, ReturnUse *tail_use)
{
    Scan scan = {.planner = planner, .function = function, .tail_use = tail_use};
    if (function->has_frame)
        scan_by_rows(&scan);
    else
        scan_by_walking(&scan);
    return scan.use;
}

uint64_t x86_import_slot(const ElfImage *image, uint64_t address)
{
    size_t available;
    const uint8_t *bytes = elf_image_bytes_from(image, address, &available);
    if (x86_is_endbr(bytes, available))
        address += X86_ENDBR_SIZE;
    X86Instruction jump;
    return x86_decode_at(image, address, &jump) && jump.kind == X86_INDIRECT_JUMP ? jump.target : 0;
}
