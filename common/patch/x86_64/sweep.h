// Decoding onward from a place where an instruction is known to start.
#pragma once

#include "common/patch/backend.h"
#include "common/patch/x86_64/decode.h"

bool x86_decode_at(const ElfImage *image, uint64_t address, X86Instruction *instruction);
// Decodes from `start` to the instruction that covers `address`, and returns where that begins.
// Returns 0 if something on the way is no instruction.
uint64_t x86_sweep_to(const ElfImage *image, uint64_t start, uint64_t address,
                      X86Instruction *instruction);
// Whether the function jumps to anywhere in the frame.
bool x86_jumps_into(const PatchFunction *function, const ElfFrame *frame);
uint64_t x86_measure(const PatchFunction *function);
