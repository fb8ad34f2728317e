#include "common/elf/cursor.h"

static uint64_t fail(ElfCursor *cursor)
{
    *cursor = (ElfCursor){.failed = true};
    return 0;
}

ElfCursor elf_cursor_take(ElfCursor *cursor, uint64_t size)
{
    if (cursor->failed || !cursor->bytes || size > cursor->left) {
        fail(cursor);
        return *cursor;
    }
    ElfCursor part = {cursor->bytes, size, cursor->address, false};
    cursor->bytes += size;
    cursor->left -= size;
    cursor->address += size;
    return part;
}

uint64_t elf_cursor_unsigned(ElfCursor *cursor, size_t size)
{
    ElfCursor part = elf_cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; i < part.left; i++)
        value |= (uint64_t)part.bytes[i] << (8 * i);
    return value;
}

uint64_t elf_cursor_leb128(ElfCursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = elf_cursor_byte(cursor);
        value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= ~UINT64_C(0) << (shift + 7);
        return value;
    }
    return fail(cursor);
}

static uint64_t read_format(ElfCursor *cursor, uint8_t format)
{
    switch (format) {
    case EH_ABSOLUTE:
    case EH_UDATA8:
    case EH_SDATA8:
        return elf_cursor_unsigned(cursor, 8);
    case EH_ULEB128:
        return elf_cursor_uleb128(cursor);
    case EH_SLEB128:
        return elf_cursor_sleb128(cursor);
    case EH_UDATA2:
        return elf_cursor_unsigned(cursor, 2);
    case EH_SDATA2:
        return (int16_t)elf_cursor_unsigned(cursor, 2);
    case EH_UDATA4:
        return elf_cursor_unsigned(cursor, 4);
    case EH_SDATA4:
        return (int32_t)elf_cursor_unsigned(cursor, 4);
    default:
        return fail(cursor);
    }
}

uint64_t elf_cursor_pointer(ElfCursor *cursor, uint8_t encoding)
{
    if (encoding == EH_OMITTED)
        return 0;
    uint64_t place = cursor->address;
    uint64_t value = read_format(cursor, encoding & EH_FORMAT_MASK);
    switch (encoding & EH_BASE_MASK) {
    case EH_ABSOLUTE:
        return value;
    case EH_PC_RELATIVE:
        return value ? place + value : 0;
    default:
        return fail(cursor);
    }
}
