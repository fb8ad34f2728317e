// The collector's thread-local storage. It is kept small, as it may have to fit in the loader's
// spare room, and holds nothing that needs cleaning up.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/system/syscall.h"

struct Thread;

typedef struct {
    // NULL sends this thread's calls down the general path, which sets it again when it can.
    struct Thread *ready;
    struct Thread *owned;

    bool is_guarded[2]; // this thread, and a child that shares this storage
    bool is_agent;      // the thread is our own, made for `record -p`

    // While a child is being made, a call may come from the child, so each is checked by its tid.
    uint8_t spawning;
    bool shares_memory;      // with that child, and so this storage too
    bool has_clone_vm_child; // a child that shares it for good
    bool is_in_raw_clone;
    uint32_t spawner_tid;
    uint64_t spawn_ns;

    uint32_t parent_tid; // 0 if not known
    uint64_t birth_ns;
    void *last_birth; // what pthread_create was last given

    // Time under guards that is not in the records yet.
    uint64_t pause_start_ns;
    uint64_t pause_ns;

    // For budget/meter.h.
    int32_t calls_to_reading;
    uint32_t calls_per_reading;
    uint64_t guarded_ns; // since the last reading
    uint32_t values_ns;  // likewise, spent on values that took long to record
} Local;

// If a call's values take longer to record, that is taken to include a wait for the CPU.
enum { LONGEST_VALUES_NS = 500000 };

extern _Thread_local Local local __attribute__((tls_model("initial-exec"), visibility("hidden")));

// Whether the caller is a child of the thread that this storage was made for.
static inline bool thread_is_vfork_child(void)
{
    return (local.spawning || local.has_clone_vm_child) &&
           sys_call(SYS_gettid) != local.spawner_tid;
}

// Whether the caller is under a guard, where calls are our own and are not recorded.
static inline bool thread_is_guarded(void)
{
    return local.is_guarded[thread_is_vfork_child()];
}
