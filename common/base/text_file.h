// Text files as people save and type them: configurations and lists of names.
//
//     char *text = text_file_read(path, &problem);
//     for (char *cursor = text, *line; (line = text_file_next_line(&cursor));)
//         use(text_file_unquote(text_file_strip_comment(line))); // may be empty
//     free(text);
#pragma once

#include <stddef.h>

#include "common/base/problem.h"

enum { TEXT_FILE_MAX_BYTES = 256 << 20 };

// Each returns the whole text, which the caller frees, or NULL with a problem that begins with the
// file's name. UTF-16 becomes UTF-8; CRLF and CR become LF; byte-order marks and zero-width spaces
// are dropped; no-break spaces and curly quotes become plain ones. A NUL byte is a problem.
char *text_file_read(const char *path, Problem *problem);
// Reads to the end, also of a pipe, and leaves the descriptor open.
char *text_file_read_descriptor(int descriptor, const char *name, Problem *problem);
char *text_file_decode(const void *bytes, size_t size, const char *name, Problem *problem);

// The functions below change the text in place, and return a part of it without space around it.

// Every line in turn, blank ones too, and then NULL.
char *text_file_next_line(char **cursor);
// Removes a trailing `;`, and a comment: `#`, `//` or `;` at the start or after a space, outside
// quotes. A `;` inside braces is C's.
char *text_file_strip_comment(char *line);
// The same for a line that may begin inside brackets. `depth` counts the open `{` and `(`.
char *text_file_strip_nested_comment(char *line, int *depth);
// Removes one pair of single or double quotes around the whole text.
char *text_file_unquote(char *text);
char *text_file_trim(char *text);
