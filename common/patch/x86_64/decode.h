// Finds an x86-64 instruction's length, its PC-relative field, and how it passes control.
//
// This goes by the encoding's structure alone, so it knows the instructions that capstone does not,
// and is fast enough to sweep whole functions. It does not know whether an instruction exists.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { X86_MAX_SIZE = 15, X86_ENDBR_SIZE = 4, X86_JUMP_SIZE = 5, X86_SHORT_JUMP_SIZE = 2 };

typedef enum {
    X86_PLAIN,
    X86_FILLER, // nop or int3
    X86_JUMP,
    X86_BRANCH,       // jcc
    X86_COUNT_BRANCH, // loop and jrcxz, which have no long form
    X86_XBEGIN,
    X86_CALL,
    X86_INDIRECT_CALL,
    X86_INDIRECT_JUMP,
    X86_STOP, // ret, ud2, hlt
    X86_SYSTEM_CALL,
    X86_UNMOVABLE, // far calls, 16-bit branches, addresses relative to eip
} X86Kind;

enum { X86_REX_B = 1, X86_REX_X = 2, X86_REX_R = 4, X86_REX_W = 8 };

typedef struct {
    uint64_t target; // what the PC-relative field refers to
    X86Kind kind;
    uint8_t size;
    uint8_t map; // 0: one-byte opcodes; 1: 0f; 2: 0f 38; 3: 0f 3a
    uint8_t opcode;
    uint8_t opcode_at;
    uint8_t modrm_at; // 0 if it has none
    uint8_t field_at; // of the PC-relative field; 0 if it has none
    uint8_t field_size;
    uint8_t rex;
    bool is_vector; // VEX, EVEX or XOP
    bool is_locked;
} X86Instruction;

bool x86_decode(const uint8_t *bytes, size_t available, uint64_t address,
                X86Instruction *instruction);
bool x86_is_endbr(const uint8_t *bytes, size_t available);
int32_t x86_read_int32(const uint8_t *bytes);

static inline bool x86_is_direct_jump(const X86Instruction *instruction)
{
    return instruction->kind >= X86_JUMP && instruction->kind <= X86_XBEGIN;
}

static inline bool x86_is_in_short_reach(int64_t distance)
{
    return distance >= INT8_MIN && distance <= INT8_MAX;
}

// Whether control never passes to the next instruction.
static inline bool x86_ends_flow(const X86Instruction *instruction)
{
    return instruction->kind == X86_JUMP || instruction->kind == X86_INDIRECT_JUMP ||
           instruction->kind == X86_STOP;
}
