// The collector's thread-local storage. It is kept small, as it may have to fit in the loader's
// spare room, and holds nothing that needs cleaning up.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct Thread;

typedef struct {
    // NULL sends this thread's calls down the general path, which sets it again when it can.
    struct Thread *ready;
    struct Thread *owned;

    bool is_inside; // under a guard: calls are our own, and are not recorded

    // While a child is being made, a call may come from the child, so each is checked by its tid.
    uint8_t spawning;
    bool shares_memory; // with that child, and so this storage too
    bool has_lodger;    // a child that shares it for good
    bool is_in_raw_clone;
    uint32_t spawner_tid;
    uint64_t spawn_ns;

    uint32_t parent_tid; // 0 if not known
    uint64_t birth_ns;
    void *last_birth; // what pthread_create was last given

    // Time under guards that is not in the records yet.
    uint64_t pause_start_ns;
    uint64_t pause_ns;
} Local;

extern _Thread_local Local local __attribute__((tls_model("initial-exec"), visibility("hidden")));
