// What a futex is to the threads and processes that share it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/sources/waits/waiters.h"

// Processes may map a shared futex at different addresses, but at one offset in its page.
static inline WaitersKey futex_key(uint32_t pid, uint64_t address, bool is_private)
{
    enum { SMALLEST_PAGE = 4096 };
    return waiters_key(is_private ? wait_object(OBJECT_FUTEX, pid, address)
                                  : wait_object(OBJECT_SHARED_FUTEX, 0, address % SMALLEST_PAGE));
}

// `name` is left as it is unless the futex lies in a shared mapping.
WaitObject futex_identify(uint32_t pid, uint64_t address, bool is_private,
                          char name[WAIT_LONGEST_NAME + 1]);

// Something else may be mapped there from now on.
void futexes_forget(uint64_t start, uint64_t size);
void futexes_restart_after_fork(void);
