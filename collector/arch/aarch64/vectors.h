// Saving the vector registers. With SVE even a system call needs that: Linux zeroes the predicates,
// and all of each register beyond its first 128 bits.
#pragma once

#include <stddef.h>

// The size of an SVE register in bytes is a thread's own, so this says only whether there are any.
// It is weak so that code which makes system calls can be linked without the back end.
__attribute__((weak, visibility("hidden"))) _Bool a64_has_sve;

#define A64_EACH_OF_16 "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define A64_EACH_OF_32 A64_EACH_OF_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

// The 16 predicates take the room of 2 vectors, and come first.
#define A64_TRANSFER_SVE(operation, state)                                                         \
    __asm__ volatile(".arch_extension sve\n"                                                       \
                     ".irp n," A64_EACH_OF_16 "\n" operation " p\\n, [%0, \\n, mul vl]\n.endr\n"   \
                     ".irp n," A64_EACH_OF_32 "\n" operation                                       \
                     " z\\n, [%0, \\n + 2, mul vl]\n.endr\n"                                       \
                     :                                                                             \
                     : "r"(state)                                                                  \
                     : "memory")

static inline size_t a64_sve_state_size(void)
{
    size_t vector_size;
    __asm__ volatile(".arch_extension sve\nrdvl %0, 1" : "=r"(vector_size));
    return (32 + 2) * vector_size;
}
