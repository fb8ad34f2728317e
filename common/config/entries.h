// Splits the text of a configuration into sections and entries, with inih.
#pragma once

#include "common/base/problem.h"

enum { ENTRY_MAX_BYTES = 1 << 20 };

typedef struct {
    // Each returns false to stop, and says why in the problem, without file or line. The strings
    // last only for the call, and may be changed.
    bool (*section)(void *context, const char *name, unsigned line);
    // `key` is in lower case, with `_` between words. It is NULL for a line that has none.
    bool (*entry)(void *context, const char *key, char *value, unsigned line);
    // Tells `module: name` from a name with a colon in it.
    bool (*is_key)(const char *key);
} EntryHandlers;

// Destroys `text`, which has come through text_file.h. Returns 0, or the line of the problem.
unsigned entries_read(char *text, const EntryHandlers *handlers, void *context, Problem *problem);
