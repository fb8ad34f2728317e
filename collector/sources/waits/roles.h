// Reads the arguments of the system calls that have a role in waiting.
#pragma once

#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>

#include "collector/modules/system_calls.h"
#include "collector/system/syscall.h"
#include "common/live/roles.h"

static inline FutexAction futex_action(const SystemCall *call)
{
    return futex_action_of(call->arguments[1]);
}

static inline bool futex_is_private(const SystemCall *call)
{
    return call->arguments[1] & FUTEX_PRIVATE_FLAG;
}

// An element of futex_waitv's list.
typedef struct {
    uint64_t value;
    uint64_t address;
    uint32_t flags;
    uint32_t reserved;
} ListedFutex;
