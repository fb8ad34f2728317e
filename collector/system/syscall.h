// Raw system calls. They leave errno and the vector registers alone, are no cancellation points,
// and pass by the libc functions that the user may be tracing. A failure is -errno.
#pragma once

#include <sys/syscall.h>

#include "cpu.h"

#define sys_call(...) SYS_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_CALL_PADDED(number, a, b, c, d, e, f, ...)                                             \
    arch_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline bool sys_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

// Keeps the compiler from moving memory accesses across it, for the sake of signal handlers.
static inline void signal_fence(void)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}
