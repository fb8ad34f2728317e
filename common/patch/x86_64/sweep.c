#include "common/patch/x86_64/sweep.h"

bool x86_decode_at(const ElfImage *image, uint64_t address, X86Instruction *instruction)
{
    size_t available;
    const uint8_t *bytes = elf_image_bytes_from(image, address, &available);
    return bytes && x86_decode(bytes, available, address, instruction);
}

uint64_t x86_sweep_to(const ElfImage *image, uint64_t start, uint64_t address,
                      X86Instruction *instruction)
{
    size_t available;
    const uint8_t *bytes = elf_image_bytes_from(image, start, &available);
    if (!bytes || address < start)
        return 0;
    for (size_t at = 0; x86_decode(bytes + at, available - at, start + at, instruction);) {
        if (start + at + instruction->size > address)
            return start + at;
        at += instruction->size;
    }
    return 0;
}

static bool decode_within(const PatchFunction *function, size_t at, X86Instruction *instruction)
{
    return function->start + at < function->end &&
           x86_decode(function->bytes + at, function->available - at, function->start + at,
                      instruction);
}

bool x86_jumps_into(const PatchFunction *function, const ElfFrame *frame)
{
    X86Instruction instruction;
    for (size_t at = 0; decode_within(function, at, &instruction); at += instruction.size)
        if (x86_is_direct_jump(&instruction) && instruction.target >= frame->start &&
            instruction.target < frame->end)
            return true;
    return false;
}

// It ends at the first return or jump that no conditional branch passes over.
uint64_t x86_measure(const PatchFunction *function)
{
    X86Instruction instruction;
    uint64_t furthest = 0;
    size_t at = 0;
    while (decode_within(function, at, &instruction)) {
        at += instruction.size;
        if (x86_ends_flow(&instruction) && function->start + at > furthest)
            break;
        if (instruction.kind == X86_BRANCH && instruction.target < function->end &&
            instruction.target > furthest)
            furthest = instruction.target;
    }
    return at;
}
