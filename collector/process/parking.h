// The halted threads' side of halt.h: the signal handler that they wait in.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "common/live/waits.h"

// Lies on its thread's stack, and is gone when the thread is let go.
typedef struct Parked {
    uint32_t tid;
    bool is_noted; // for the halting thread's use
    bool may_leave;
    ucontext_t *context;
    Wait seen; // what the thread was asleep in before it was summoned, if that is known
    struct Parked *next;
} Parked;

bool parking_take_signal(void);

// From now on, a summoned thread waits.
void parking_open(void);
// The threads that have come, the last one first.
Parked *parking_newest(void);
// Returns false if none has come since parking_newest, nor comes in that time.
bool parking_await_newcomer(long ns);
// Lets all go.
void parking_close(void);
