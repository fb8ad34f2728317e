// What sources/waits keeps for each thread. It lies here so that it comes and goes with the Thread.
#pragma once

#include <stdint.h>

#include "collector/system/memory.h"
#include "common/format/ledger.h"

// The kernel's counts for one thread at one time.
typedef struct {
    uint64_t time_ns;
    uint64_t running_ns;
    uint64_t queued_ns;
    uint64_t throttled_ns;
    uint32_t minor_faults;
    uint32_t major_faults;
    uint32_t blocks;
    uint32_t preemptions;
    uint32_t cpu;
} ScheduleCounts;

// The waits that have put the next reading off (sources/waits/schedule.h).
typedef struct {
    uint32_t count;
    uint32_t wake_up_ns; // the time on the run queue for each wait, in the last stretch
    uint64_t shortest_ns, longest_ns;
    uint64_t limit_ns; // from which on a wait is unusual
} PassedWaits;

struct Trails;

typedef struct {
    uint64_t next_reading_ns; // 0 until the first
    // The system call that the thread is in, for whoever has to write it as an open wait.
    uint64_t start_ns;
    uint64_t stack_pointer; // 0 if there is none
    uint64_t frame_pointer;
    uint64_t link;
    uint64_t pc;
    const uint64_t *arguments; // in the thread's own storage, which may go away
    int32_t number;
    uint32_t counted_in;   // a WaitersKey, or 0
    LedgerWait *in_ledger; // may be NULL

    uint64_t lists_generation; // for sources/waits/lists.h
    Memory lists;

    struct Trails *trails; // of its stacks; freed with the thread
    uint32_t facts_told;   // 0 until its BeginRecord is written
    uint32_t blocks_seen;  // at the last long system call
    uint64_t waited_ns;    // in recorded waits since `counts`
    PassedWaits passed;
    ScheduleCounts counts;
} WaitState;
