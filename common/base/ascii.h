// Character classes that do not depend on the locale, for code that the collector links.
#pragma once

#include <stdbool.h>

static inline bool ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static inline bool ascii_is_letter(char c)
{
    return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z';
}

static inline bool ascii_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

// The value of a hexadecimal digit, or -1.
static inline int ascii_hex_value(char c)
{
    if (ascii_is_digit(c))
        return c - '0';
    return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'f' ? ascii_lower(c) - 'a' + 10 : -1;
}

static inline const char *ascii_skip_space(const char *text)
{
    while (ascii_is_space(*text))
        text++;
    return text;
}

// Whether `text` is `word`, which is in lower case, but for letter case and space around it.
static inline bool ascii_is_word(const char *text, const char *word)
{
    for (text = ascii_skip_space(text); *word; text++, word++) {
        if (ascii_lower(*text) != *word)
            return false;
    }
    return *ascii_skip_space(text) == '\0';
}
