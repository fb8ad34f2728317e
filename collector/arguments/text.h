// The text of single values. Each writer returns the end of what it wrote, and may scribble on the
// TEXT_SCRIBBLE_BYTES after it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collector/system/decimal.h"

enum {
    TEXT_SCRIBBLE_BYTES = 16,
    TEXT_INTEGER_BYTES = 20, // an address is shorter
    TEXT_WIDE_INTEGER_BYTES = 40,
    TEXT_BYTES_PER_ESCAPE = 4,
    TEXT_STRING_FRAME_BYTES = 5, // the quotes and `...`
};

static inline char *text_write_integer(char *out, uint64_t value, bool is_signed)
{
    bool is_negative = is_signed && (int64_t)value < 0;
    *out = '-';
    out += is_negative;
    return decimal_write(out, is_negative ? -value : value);
}

static inline char *text_write(char *out, const char *text)
{
    while (*text)
        *out++ = *text++;
    return out;
}

char *text_write_wide_integer(char *out, unsigned __int128 value, bool is_signed);
char *text_write_address(char *out, uintptr_t address);
// Quotes and escapes `bytes`. Stops at the first character that would begin at `end` or later.
char *text_write_string(char *out, const char *end, const uint8_t *bytes, size_t length,
                        bool is_cut);
