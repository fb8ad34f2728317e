#include "collector/system/format.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *next;
    char *end;
} Output;

static void put(Output *output, char character)
{
    if (output->next < output->end)
        *output->next++ = character;
}

static void put_string(Output *output, const char *text, size_t most)
{
    for (; most && *text; most--)
        put(output, *text++);
}

static void put_number(Output *output, uint64_t value, unsigned base)
{
    char digits[20];
    size_t count = 0;
    do {
        digits[count++] = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    while (count)
        put(output, digits[--count]);
}

size_t format_list(char *out, size_t size, const char *format, va_list arguments)
{
    Output output = {out, out + size - 1};
    for (; *format; format++) {
        if (*format != '%') {
            put(&output, *format);
            continue;
        }
        format++;
        size_t precision = SIZE_MAX;
        if (*format == '.') {
            precision = va_arg(arguments, int);
            format += 2;
        }
        bool is_long = *format == 'l' || *format == 'z';
        format += is_long;
        if (*format == 's') {
            put_string(&output, va_arg(arguments, const char *), precision);
        } else if (*format == 'c') {
            put(&output, (char)va_arg(arguments, int));
        } else if (*format == 'd') {
            int64_t value = is_long ? va_arg(arguments, int64_t) : va_arg(arguments, int32_t);
            if (value < 0)
                put(&output, '-');
            put_number(&output, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
        } else if (*format == 'u' || *format == 'x') {
            uint64_t value = is_long ? va_arg(arguments, uint64_t) : va_arg(arguments, uint32_t);
            put_number(&output, value, *format == 'u' ? 10 : 16);
        } else {
            put(&output, *format);
        }
    }
    *output.next = '\0';
    return output.next - out;
}

size_t format_text(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = format_list(out, size, format, arguments);
    va_end(arguments);
    return length;
}
