// The steps that make a WaitGraph of the records, in their order.
#pragma once

#include "analyzer/studies/waits.h"

// A wait that only the ledger knows of.
typedef struct {
    const Thread *thread;
    WaitRecord record;
    uint64_t pc; // the record's stack
    const Stack *stack;
} KilledWait;

// Of KilledWait. The graph must have all other waits, listed by resource, and not be joined yet.
GArray *waits_list_killed(WaitGraph *graph);

// Whether it is such a wait, whose stack tells next to nothing.
static inline bool wait_is_bare(const Wait *wait)
{
    return wait->flags & WAIT_IS_OPEN && wait->stack && wait->stack->is_cut &&
           wait->stack->depth == 1;
}

// Sets each wait's `wake`, and its `ready_ns` where that was not measured.
void waits_join(WaitGraph *graph);
// Adds the waits that are in no system call, from what the kernel counted for the thread.
void waits_place_preemptions(ThreadWaits *thread);

// A time between two waits in system calls, in which a thread ran on one CPU or was preempted.
typedef struct {
    const Thread *thread;
    uint64_t from_ns, to_ns;
    double running_share;
    uint64_t last_end_so_far_ns;
} Turn;

// Of Turn, by start: all on the CPU for which this wait queued. NULL if that is not known.
const GArray *waits_list_turns(WaitGraph *graph, const Wait *wait);

static inline Wake *resource_wake_at(const Resource *resource, size_t index)
{
    return &g_array_index(resource->wakes, Wake, index);
}

static inline uint64_t less_ns(uint64_t ns, uint64_t taken_ns)
{
    return ns - MIN(ns, taken_ns);
}

static inline int compare_ns(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}
