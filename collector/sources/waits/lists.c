#include "collector/sources/waits/lists.h"

// A new thread's is 0.
uint64_t lists_generation = 1;

bool list_is_readable_now(uint64_t address, uint64_t size)
{
    Memory memory;
    memory_reset(&memory, (uintptr_t)&memory);
    return address && memory_is_readable(&memory, address, size);
}

bool lists_ask_kernel(Thread *thread, uint64_t address, uint64_t size)
{
    WaitState *state = &thread->waits;
    uint64_t generation = __atomic_load_n(&lists_generation, __ATOMIC_RELAXED);
    if (state->lists_generation != generation) {
        memory_reset(&state->lists, (uintptr_t)thread);
        signal_fence();
        state->lists_generation = generation;
    }
    return address && memory_is_readable(&state->lists, address, size);
}
