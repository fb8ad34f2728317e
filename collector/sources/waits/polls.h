// Waits for many descriptors: tells their wakers of the waiter, and finds the one that ended the
// wait.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/modules/system_calls.h"
#include "collector/sources/waits/waiters.h"
#include "collector/trace/thread.h"

typedef struct {
    int descriptor; // -1 if none is known
    bool for_room;
} Ready;

// Before poll or ppoll, and before select or pselect6. `watcher` stands for the calling thread.
void polls_watch_list(Thread *thread, const SystemCall *call, WaitersKey watcher);
void polls_watch_sets(Thread *thread, const SystemCall *call, WaitersKey watcher);
// Before a wait on an epoll set. Returns its key, or 0.
WaitersKey polls_watch_epoll(uint32_t number);
// After an epoll_ctl that succeeded.
void polls_change_epoll(const SystemCall *call);

// After a call that found something ready.
Ready polls_ready_in_list(const SystemCall *call);
Ready polls_ready_in_sets(const SystemCall *call);
Ready polls_ready_in_epoll(const SystemCall *call);

// For a new recording.
void polls_forget(void);
