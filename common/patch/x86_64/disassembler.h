// Capstone's word on the instructions that matter: those to be displaced, and those that touch the
// return address. Works with capstone 4 and 5.
#pragma once

#include "common/patch/backend.h"
#include "common/patch/x86_64/decode.h"

// Whether the instruction exists and has the length that x86_decode found.
bool x86_instruction_is_sound(PatchPlanner *planner, const uint8_t *bytes,
                              const X86Instruction *instruction);
// Whether the instruction may write to its memory operand.
bool x86_instruction_stores(PatchPlanner *planner, const uint8_t *bytes,
                            const X86Instruction *instruction);
void x86_disassembler_release(void *cpu_state);
