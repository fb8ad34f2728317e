// Why something failed, in words for the user: "app.conf:3: unknown key 'modul'".
// Code that the collector links reports through this, as it cannot use GError.
#pragma once

#include <stdbool.h>

typedef struct {
    char message[512];
} Problem;

// Returns false, so that a caller can fail with `return problem_set(...)`. Cuts a long message.
bool problem_set(Problem *problem, const char *format, ...) __attribute__((format(printf, 2, 3)));
