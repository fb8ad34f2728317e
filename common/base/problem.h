// Why something failed, in words for the user: "app.conf:3: unknown key 'modul'".
// Code that the collector links reports through this, as it cannot use GError.
#pragma once

#include <stdbool.h>

typedef struct {
    char message[512];
} Problem;

// Cuts a long message.
void problem_write(Problem *problem, const char *format, ...) __attribute__((format(printf, 2, 3)));

// The same, but false, so that a caller can fail with `return problem_set(...)`. It is a macro so
// that compilers and analyzers see that.
#define problem_set(...)                                                                           \
    ({                                                                                             \
        problem_write(__VA_ARGS__);                                                                \
        false;                                                                                     \
    })
