// Reads DWARF's encodings within bounds. A read that fails gives 0 and sets `failed` for good.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *bytes;
    size_t left;
    uint64_t address; // of `bytes`
    bool failed;
} ElfCursor;

// The DW_EH_PE_* pointer encodings: a format in the low bits, and what it is relative to.
enum {
    EH_ABSOLUTE = 0x00,
    EH_ULEB128 = 0x01,
    EH_UDATA2 = 0x02,
    EH_UDATA4 = 0x03,
    EH_UDATA8 = 0x04,
    EH_SLEB128 = 0x09,
    EH_SDATA2 = 0x0a,
    EH_SDATA4 = 0x0b,
    EH_SDATA8 = 0x0c,
    EH_FORMAT_MASK = 0x0f,
    EH_PC_RELATIVE = 0x10,
    EH_DATA_RELATIVE = 0x30,
    EH_BASE_MASK = 0x70,
    EH_OMITTED = 0xff,
};

// Splits the next `size` bytes off as a cursor of their own.
ElfCursor elf_cursor_take(ElfCursor *cursor, uint64_t size);
// A little-endian number of up to 8 bytes.
uint64_t elf_cursor_unsigned(ElfCursor *cursor, size_t size);
uint64_t elf_cursor_leb128(ElfCursor *cursor, bool is_signed);
// An indirect pointer is not followed.
uint64_t elf_cursor_pointer(ElfCursor *cursor, uint8_t encoding);

// These are inline because planning a large module reads millions of them.
static inline uint8_t elf_cursor_byte(ElfCursor *cursor)
{
    if (!cursor->left) {
        cursor->failed = true;
        return 0;
    }
    cursor->left--;
    cursor->address++;
    return *cursor->bytes++;
}

static inline uint64_t elf_cursor_uleb128(ElfCursor *cursor)
{
    if (cursor->left && cursor->bytes[0] < 0x80)
        return elf_cursor_byte(cursor);
    return elf_cursor_leb128(cursor, false);
}

static inline int64_t elf_cursor_sleb128(ElfCursor *cursor)
{
    return (int64_t)elf_cursor_leb128(cursor, true);
}
