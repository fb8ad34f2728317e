// Tells what a thread waits for in a system call.
#pragma once

#include <fcntl.h>

#include "collector/modules/system_calls.h"
#include "collector/sources/waits/roles.h"
#include "collector/sources/waits/waiters.h"
#include "collector/trace/thread.h"

// Before a call that is no plain read, write or futex call: the key under which the thread is to
// count itself as waiting, or 0 if no thread could be the waker.
WaitersKey objects_expect(Thread *thread, const SystemCall *call);
// The same for a call that is known to wait for several things, such as poll.
WaitersKey objects_expect_many(Thread *thread, const SystemCall *call);

// A result for a call that has not returned.
#define RESULT_PENDING INT64_MIN

// Afterwards: sets the wait's kind, object, flags and what else the call tells, and the object's
// name. The kind is WAIT_CPU if the call cannot have blocked.
void objects_describe(uint32_t pid, const SystemCall *call, int64_t result, WaitRecord *wait,
                      char name[WAIT_LONGEST_NAME + 1]);
// As far as the role alone tells it.
WaitKind objects_kind_of(Role role);

static inline bool fcntl_is_for_lock(int command)
{
    return command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
           command == F_OFD_SETLKW;
}

// For flock and fcntl.
bool objects_awaits_file_lock(const SystemCall *call);
