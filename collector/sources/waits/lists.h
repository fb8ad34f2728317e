// Whether a list that a system call points to, such as poll's, can be read before the kernel has
// done so. The kernel would answer with EFAULT, where we would crash.
//
// Asking it costs as much as the call itself. So a thread remembers the answers until any thread
// makes a call that can take memory away.
#pragma once

#include "collector/trace/thread.h"

extern uint64_t lists_generation __attribute__((visibility("hidden")));

static inline void lists_forget(void)
{
    __atomic_add_fetch(&lists_generation, 1, __ATOMIC_RELAXED);
}

// Remembers nothing.
bool list_is_readable_now(uint64_t address, uint64_t size);
bool lists_ask_kernel(Thread *thread, uint64_t address, uint64_t size);

static inline bool list_is_readable(Thread *thread, uint64_t address, uint64_t size)
{
    const WaitState *state = &thread->waits;
    return (state->lists_generation == __atomic_load_n(&lists_generation, __ATOMIC_RELAXED) &&
            memory_is_known(&state->lists, address, size)) ||
           lists_ask_kernel(thread, address, size);
}
