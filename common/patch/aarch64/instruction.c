#include "common/patch/aarch64/instruction.h"

static A64Instruction relative(uint32_t word, A64Kind kind, uint64_t address, unsigned low_bit,
                               unsigned width)
{
    return (A64Instruction){word, kind,
                            address + a64_signed_field(word, low_bit, width) * A64_SIZE};
}

static A64Instruction decode_address(uint32_t word, uint64_t address)
{
    int64_t distance = a64_signed_field(word, 5, 19) * 4 + ((word >> 29) & 3);
    bool is_page = word >> 31;
    return (A64Instruction){word, A64_ADDRESS,
                            is_page ? (address & ~UINT64_C(0xfff)) + distance * 4096
                                    : address + distance};
}

static A64Kind register_branch_kind(uint32_t word)
{
    switch ((word >> 21) & 7) {
    case 0:
        return A64_INDIRECT_JUMP;
    case 1:
        return A64_INDIRECT_CALL;
    default:
        return A64_STOP;
    }
}

static A64Kind kind_without_target(uint32_t word)
{
    if ((word & 0xfe000000) == 0xd6000000)
        return register_branch_kind(word);
    if ((word & 0xffe00000) == 0xd4000000)
        return A64_SYSTEM_CALL;
    if ((word & 0xff000000) == 0xd4000000 || word >> 16 == 0) // brk, hlt and udf
        return A64_STOP;
    // Armv9.5's signing with the pc, and Armv9.6's compare-and-branch.
    if (word == 0xd50324ff || (word & 0xfffffbff) == 0xdac1a3fe ||
        (word & 0x7e000000) == 0x74000000 || (word & 0xff000000) == 0x55000000)
        return A64_UNMOVABLE;
    return A64_PLAIN;
}

A64Instruction a64_decode(const uint8_t *bytes, uint64_t address)
{
    uint32_t word = a64_word(bytes);
    if ((word & 0x1f000000) == 0x10000000)
        return decode_address(word, address);
    if ((word & 0x3b000000) == 0x18000000)
        return relative(word, A64_LITERAL, address, 5, 19);
    if ((word & 0x7c000000) == 0x14000000)
        return relative(word, word >> 31 ? A64_CALL : A64_JUMP, address, 0, 26);
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
        return relative(word, A64_BRANCH, address, 5, 19);
    if ((word & 0x7e000000) == 0x36000000)
        return relative(word, A64_BRANCH, address, 5, 14);
    return (A64Instruction){word, kind_without_target(word), 0};
}
