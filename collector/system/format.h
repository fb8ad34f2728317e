// A printf for code that runs inside traced calls, where libc's would need too much stack and
// change vector registers. It knows %s, %.*s, %c, %d, %u and %x, the last three also with l or z.
#pragma once

#include <stdarg.h>
#include <stddef.h>

// Both cut the text to fit, terminate it, and return its length.
size_t format_text(char *out, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
size_t format_list(char *out, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
