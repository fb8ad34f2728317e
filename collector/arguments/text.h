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

// "0000" to "9999". A line may hold many integers, and looking their digits up takes half the
// instructions of decimal_write.
enum { TEXT_QUAD = 10000 };
extern uint32_t text_quads[TEXT_QUAD] __attribute__((visibility("hidden")));
// Fills the table, unless that is done. Must not run in two threads at once.
void text_prepare(void);

// The digits of `value` < DECIMAL_GROUP, the first in the lowest byte.
static inline uint64_t text_eight_digits(uint32_t value)
{
    return text_quads[value / TEXT_QUAD] | (uint64_t)text_quads[value % TEXT_QUAD] << 32;
}

static inline char *text_write_first_digits(char *out, uint32_t value)
{
    uint64_t digits = value < TEXT_QUAD
                          ? (uint64_t)text_quads[value] << 32 | (uint32_t)DECIMAL_ZEROS
                          : text_eight_digits(value);
    unsigned skipped = decimal_leading_bits(digits ^ DECIMAL_ZEROS);
    store_word(out, digits >> skipped);
    return out + 8 - skipped / 8;
}

__attribute__((always_inline)) static inline char *text_write_integer(char *out, uint64_t value,
                                                                      bool is_signed)
{
    if (__builtin_expect((int64_t)value < 0 && is_signed, false)) {
        *out++ = '-';
        value = -value;
    }
    if (value < DECIMAL_GROUP)
        return text_write_first_digits(out, value);
    uint64_t upper = value / DECIMAL_GROUP;
    out = upper < DECIMAL_GROUP ? text_write_first_digits(out, upper) : decimal_write(out, upper);
    store_word(out, text_eight_digits(value - upper * DECIMAL_GROUP));
    return out + 8;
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
