// Follows a thread's stack by its unwind data, from any instruction. It takes no lock, calls
// nothing of the program's, and probes every page before it reads there, so wrong unwind data or a
// stack in the middle of a switch can only cut the result short. The collector's frames are left
// out.
//
// Needs a guard, and keeps the vector registers.
#pragma once

#include "collector/arch/context.h"
#include "common/format/journal.h"

typedef struct {
    uint32_t depth;
    bool is_cut;
    bool begins_in_collector;
    uint64_t code_generation;
    uint64_t addresses[JOURNAL_STACK_DEPTH]; // as in a JournalStack
} Stack;

// Both return NULL when out of memory, and before the modules are known.
const Stack *unwind_signal(const ucontext_t *interrupted);
const Stack *unwind_here(void);
void unwind_release(const Stack *stack);

void unwind_restart_after_fork(void);
