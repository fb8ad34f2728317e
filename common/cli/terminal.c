#include "common/cli/terminal.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ELLIPSIS "..."
enum { DEFAULT_COLUMNS = 80 };

static bool is_safe(gunichar c)
{
    if (c < 0x80)
        return c >= ' ' && c != 0x7f;
    bool steers_layout = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return g_unichar_validate(c) && !g_unichar_iscntrl(c) && !steers_layout;
}

// Nearly all text is plain ASCII, which needs no decoding.
static size_t plain_length(const char *text)
{
    const unsigned char *end = (const unsigned char *)text;
    while (*end >= ' ' && *end < 0x7f)
        end++;
    return (const char *)end - text;
}

char *terminal_escape(const char *text)
{
    size_t plain = plain_length(text);
    GString *safe = g_string_new_len(text, (gssize)plain);
    for (text += plain; *text;) {
        const char *next = text + 1;
        if (is_safe(g_utf8_get_char_validated(text, -1))) {
            next = g_utf8_next_char(text);
            g_string_append_len(safe, text, next - text);
        } else {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text);
        }
        text = next;
    }
    return g_string_free(safe, false);
}

static size_t character_width(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    gunichar c = g_utf8_get_char(text);
    if (g_unichar_iszerowidth(c))
        return 0;
    return g_unichar_iswide(c) ? 2 : 1;
}

size_t terminal_text_width(const char *text)
{
    size_t width = plain_length(text);
    for (text += width; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

char *terminal_shorten(const char *text, size_t width)
{
    if (terminal_text_width(text) <= width)
        return g_strdup(text);
    if (width <= strlen(ELLIPSIS))
        return g_strndup(ELLIPSIS, width);

    size_t room = width - strlen(ELLIPSIS);
    size_t tail_room = room / 3;
    const char *head_end = text;
    for (; tail_room + character_width(head_end) <= room; head_end = g_utf8_next_char(head_end))
        room -= character_width(head_end);
    const char *tail = text + strlen(text);
    while (character_width(g_utf8_prev_char(tail)) <= room) {
        tail = g_utf8_prev_char(tail);
        room -= character_width(tail);
    }
    return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(head_end - text), text, tail);
}

size_t terminal_columns(FILE *stream)
{
    int descriptor = fileno(stream);
    if (descriptor < 0 || !isatty(descriptor))
        return 0;
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        return size.ws_col;
    return DEFAULT_COLUMNS;
}
