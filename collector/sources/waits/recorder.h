// Writes waits, wakes and stretches to the calling thread's records, but nothing while recording is
// paused. A thread that has just been woken finds its caches cold, so the usual record takes no
// system call and no unwinding: its stack is one of the thread's trails (stacks/trail.h).
#pragma once

#include "collector/modules/system_calls.h"
#include "collector/stacks/unwind.h"
#include "collector/trace/thread.h"
#include "common/format/waits.h"

// Where a thread is, and when.
typedef struct {
    Thread *thread;
    const SystemCall *call; // NULL at the end of the thread
    const Context *context;
    uint64_t start_ns;
    uint64_t end_ns;
} Moment;

// What each thread's BeginRecord says. Its times are when watching began.
extern BeginRecord recorder_facts __attribute__((visibility("hidden")));

// For a call that took at least the threshold. It may turn out not to have waited.
void recorder_write_wait(const Moment *moment, int64_t result);
// Adds the times and the stack, and the object of a futex at the wake's `address`.
void recorder_write_wake(const Moment *moment, const WaitRecord *wake, bool is_private_futex);
// Ends the thread's stretch, or begins its first.
void recorder_write_stretch(Thread *thread);

// Runs a job under a guard, on an unwinder's stack. The next two are for such a job.
void recorder_run(void (*job)(Unwinder *, void *), void *argument);
// Adds the stack, if there is one, and the name.
void recorder_put(Thread *writer, WaitsType type, const WaitRecord *record, const Stack *stack,
                  const char *name);
void recorder_put_facts(Thread *writer);
