#include "collector/arguments/text.h"

static const char HEX_DIGITS[] = "0123456789abcdef";

// In 32-bit parts, as a 128-bit division would call into libgcc.
static uint32_t divide_by_group(unsigned __int128 *value)
{
    unsigned __int128 quotient = 0;
    uint64_t remainder = 0;
    for (int shift = 96; shift >= 0; shift -= 32) {
        uint64_t part = remainder << 32 | (uint32_t)(*value >> shift);
        quotient = quotient << 32 | part / DECIMAL_GROUP;
        remainder = part % DECIMAL_GROUP;
    }
    *value = quotient;
    return remainder;
}

char *text_write_wide_integer(char *out, unsigned __int128 value, bool is_signed)
{
    if (is_signed && (__int128)value < 0) {
        *out++ = '-';
        value = -value;
    }
    uint32_t groups[3];
    size_t count = 0;
    while (value >> 64)
        groups[count++] = divide_by_group(&value);
    out = decimal_write(out, value);
    while (count)
        out = decimal_write_group(out, groups[--count]);
    return out;
}

// The eight hex digits of `value`, the first in the lowest byte.
static uint64_t hex_spread(uint32_t value)
{
    uint64_t nibbles = (value | (uint64_t)value << 16) & 0x0000ffff0000ffff;
    nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
    nibbles = __builtin_bswap64((nibbles | nibbles << 4) & 0x0f0f0f0f0f0f0f0f);
    uint64_t letters = (nibbles + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return nibbles + DECIMAL_ZEROS + letters * ('a' - '9' - 1);
}

char *text_write_address(char *out, uintptr_t address)
{
    if (!address)
        return text_write(out, "NULL");
    unsigned skipped = __builtin_clzll(address) / 4;
    address <<= 4 * skipped;
    *out++ = '0';
    *out++ = 'x';
    store_word(out, hex_spread(address >> 32));
    store_word(out + 8, hex_spread(address));
    return out + 16 - skipped;
}

// The controls and spaces beyond ASCII, at which some readers split fields and lines.
static bool is_control_or_space(uint32_t code)
{
    return code <= 0xa0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200a) ||
           (code >= 0x2028 && code <= 0x202f) || code == 0x205f || code == 0x3000 || code == 0xfeff;
}

// Copies a well-formed, printable character of several bytes and returns their number, else 0.
// Each byte is read once, since another thread may be changing them.
static size_t copy_character(char *out, uint8_t lead, const uint8_t *bytes, size_t available)
{
    static const uint32_t LEAST_CODE[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    if (length == 0 || length > available)
        return 0;
    uint32_t code = lead & 0x7f >> length;
    out[0] = (char)lead;
    for (size_t i = 1; i < length; i++) {
        uint8_t byte = __atomic_load_n(&bytes[i], __ATOMIC_RELAXED);
        if ((byte & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (byte & 0x3f);
        out[i] = (char)byte;
    }
    bool is_valid = code >= LEAST_CODE[length] && code <= 0x10ffff && (code & ~0x7ffU) != 0xd800;
    return is_valid && !is_control_or_space(code) ? length : 0;
}

char *text_write_string(char *out, const char *end, const uint8_t *bytes, size_t length,
                        bool is_cut)
{
    size_t at = 0;
    *out++ = '"';
    while (at < length && out < end) {
        uint8_t byte = __atomic_load_n(&bytes[at], __ATOMIC_RELAXED);
        size_t copied = 1;
        if (byte > ' ' && byte <= '~' && byte != '"' && byte != '\\')
            *out = (char)byte;
        else
            copied = copy_character(out, byte, bytes + at, length - at);
        if (copied) {
            out += copied;
            at += copied;
        } else {
            out = text_write(out, "\\x");
            *out++ = HEX_DIGITS[byte >> 4];
            *out++ = HEX_DIGITS[byte & 0xf];
            at++;
        }
    }
    *out++ = '"';
    return is_cut || at < length ? text_write(out, "...") : out;
}
