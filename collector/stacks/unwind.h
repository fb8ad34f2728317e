// Follows a thread's stack by its unwind data, from any instruction. It takes no lock, calls
// nothing of the program's, and probes every page before it reads there, so wrong unwind data or a
// stack in the middle of a switch can only cut the result short. The collector's frames are left
// out.
#pragma once

#include "collector/arch/context.h"
#include "collector/stacks/trail.h"
#include "common/format/journal.h"

typedef struct {
    uint32_t depth;
    bool is_cut;
    bool begins_in_collector;
    uint64_t addresses[JOURNAL_STACK_DEPTH]; // as in a JournalStack, and so as listed
} Stack;

typedef struct Unwinder Unwinder;

// Lends `job` an unwinder, and runs it on that one's stack, as the thread's own may be nearly full.
// Keeps the vector registers. Signals must be held back. Does nothing when out of memory.
void unwind_lend(void (*job)(Unwinder *, void *), void *argument);

// The result lasts until the job ends. NULL before the modules are known.
const Stack *unwind_from(Unwinder *unwinder, const Context *context);

// The same for the calling thread's own context, whose stack pointer is known to be good. Adds the
// way that it took to `trails`, unless that is NULL.
const Stack *unwind_from_own(Unwinder *unwinder, const Context *context, Trails **trails);

void unwind_restart_after_fork(void);
