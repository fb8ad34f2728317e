// Text that is safe to show and whose width is known. Free the results with g_free.
#pragma once

#include <stddef.h>
#include <stdio.h>

// Valid UTF-8 on one line: control characters, direction overrides and invalid bytes become \xHH.
char *terminal_escape(const char *text);
// The columns that valid UTF-8 takes.
size_t terminal_text_width(const char *text);
// Valid UTF-8 cut to at most `width` columns, with "..." for its middle.
char *terminal_shorten(const char *text, size_t width);
// The width of the terminal that `stream` goes to, or 0 if it is not one.
size_t terminal_columns(FILE *stream);
