#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "line %d: %s, errno %d\n", __LINE__, #condition, errno), abort()))

extern const char __executable_start[], __etext[];

static inline uint64_t code_digest(void)
{
    uint64_t digest = 0;
    for (const volatile char *byte = __executable_start; byte < __etext; byte++)
        digest = digest * 31 + (uint8_t)*byte;
    return digest;
}

static inline void say(const char *line)
{
    puts(line);
    fflush(stdout);
}
