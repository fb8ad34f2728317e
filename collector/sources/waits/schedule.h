// Reads what the kernel counts for the calling thread, and writes it as RunRecords. Time on the run
// queue takes a descriptor and microseconds to read, so that is done at most once a millisecond,
// and only if the thread has left the CPU.
//
// Even so, a reading costs ten times as much as the record of a wait. While threads get their CPUs
// promptly it tells little, so a wait like those before it is *passed over*: it puts the next
// reading off by its own length. A longer one ends the stretch at once, and after a delay that
// cannot be placed, the process passes none over for a while.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/trace/thread.h"
#include "common/format/waits.h"

enum { SCHEDULE_STRETCH_NS = 1000000 };

// Returns whether the kernel tells the time on the run queue.
bool schedule_start(void);

static inline bool schedule_is_due(const Thread *thread, uint64_t now)
{
    return now >= thread->waits.next_reading_ns;
}

// Comes before a thread's first reading.
void schedule_begin(Thread *thread);
// Ends the thread's stretch and begins the next. Needs a guard.
void schedule_read(Thread *thread);

typedef struct {
    bool has_blocked; // if false, it may have all the same
    bool only_waits;  // the kernel does little else in it
    bool is_interrupted;
} CallFacts;

// For a long system call, whose times are set. Says how much of it the thread was ready or running,
// and returns whether it blocked. If it ends the stretch, `run` is to be written after the wait;
// otherwise its end is 0.
bool schedule_explain(Thread *thread, WaitRecord *wait, RunRecord *run, CallFacts facts);

// Where the thread runs, plus 1.
uint32_t schedule_cpu(void);
