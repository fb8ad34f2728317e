#include "common/patch/x86_64/disassembler.h"

#include <capstone/capstone.h>
#include <stdlib.h>
#include <string.h>

enum { REMEMBERED_COUNT = 256 };

typedef struct {
    csh handle;
    cs_insn *decoded;
    uint64_t sound[REMEMBERED_COUNT]; // prologues repeat, and capstone is slow
} Disassembler;

void x86_disassembler_release(void *cpu_state)
{
    Disassembler *disassembler = cpu_state;
    if (!disassembler)
        return;
    if (disassembler->decoded)
        cs_free(disassembler->decoded, 1);
    if (disassembler->handle)
        cs_close(&disassembler->handle);
    free(disassembler);
}

static Disassembler *disassembler_of(PatchPlanner *planner)
{
    if (planner->cpu_state)
        return planner->cpu_state;
    Disassembler *disassembler = calloc(1, sizeof *disassembler);
    if (disassembler && cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->handle) == CS_ERR_OK &&
        cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        disassembler->decoded = cs_malloc(disassembler->handle);
    if (disassembler && disassembler->decoded)
        planner->cpu_state = disassembler;
    else
        x86_disassembler_release(disassembler);
    return planner->cpu_state;
}

static const cs_insn *disassemble(Disassembler *disassembler, const uint8_t *bytes, size_t size)
{
    uint64_t address = 0;
    bool is_whole =
        disassembler &&
        cs_disasm_iter(disassembler->handle, &bytes, &size, &address, disassembler->decoded) &&
        size == 0;
    return is_whole ? disassembler->decoded : NULL;
}

// The parts of the opcode space that still grow, and ud0 and ud1, whose length capstone gets wrong.
// Nothing there branches, and the encoding alone gives the length.
static bool is_beyond_capstone(const X86Instruction *instruction)
{
    if (instruction->is_vector || instruction->map > 1)
        return true;
    uint8_t opcode = instruction->opcode;
    return instruction->map == 1 &&
           (opcode == 0x01 || opcode == 0x0d || (opcode >= 0x18 && opcode <= 0x1f) ||
            opcode == 0xae || opcode == 0xb9 || opcode == 0xc7 || opcode == 0xff);
}

// Tells instructions apart by all but their displacement to a target. 0 for a long one.
static uint64_t fingerprint(const uint8_t *bytes, const X86Instruction *instruction)
{
    size_t size = instruction->field_at ? instruction->field_at : instruction->size;
    uint64_t key = 0;
    if (size >= sizeof key)
        return 0;
    for (size_t i = 0; i < size; i++)
        key = key << 8 | bytes[i];
    return key << 8 | instruction->size;
}

bool x86_instruction_is_sound(PatchPlanner *planner, const uint8_t *bytes,
                              const X86Instruction *instruction)
{
    if (is_beyond_capstone(instruction))
        return true;
    Disassembler *disassembler = disassembler_of(planner);
    if (!disassembler)
        return false;
    uint64_t key = fingerprint(bytes, instruction);
    uint64_t *remembered =
        &disassembler->sound[(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % REMEMBERED_COUNT];
    if (key && *remembered == key)
        return true;
    if (!disassemble(disassembler, bytes, instruction->size))
        return false;
    *remembered = key;
    return true;
}

bool x86_instruction_stores(PatchPlanner *planner, const uint8_t *bytes,
                            const X86Instruction *instruction)
{
    const cs_insn *decoded = disassemble(disassembler_of(planner), bytes, instruction->size);
    if (!decoded || decoded->id == X86_INS_XCHG)
        return true;
    // The operands' `access` is often wrong in capstone 4. The destination always comes first.
    const cs_x86 *detail = &decoded->detail->x86;
    return detail->op_count && detail->operands[0].type == X86_OP_MEM &&
           decoded->id != X86_INS_PUSH && decoded->id != X86_INS_CMP && decoded->id != X86_INS_TEST;
}
