// This process's side of the pool (common/format/pool.h), under `record`. A stream that has a lane
// takes its windows from the pool, and neither extends nor maps a file. Needs a guard.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collector/runtime/lifecycle.h"
#include "common/format/pool.h"

typedef struct {
    PoolLane *shared; // NULL for no lane
    uint64_t serial;
} Lane;

extern Pool *lanes_pool __attribute__((visibility("hidden"))); // NULL if there is none

// Attaches the folder's pool at this address, unless one is attached. It comes before the session,
// whose mirror the pool may hold, and is detached again if it turns out to be another recording's.
void lanes_attach(PoolAddress address);
void lanes_detach(void);
// Lets programs that are started as this user attach it.
void lanes_hand_over(uint32_t user);

// This process, from a fork or an exec on.
typedef struct {
    uint64_t serial; // 0 without a pool
    uint32_t pid;
    uint32_t pid_namespace; // 0 if not known
    bool is_visible;        // that is the drain's
} LanesProcess;

const LanesProcess *lanes_process(void);

// Whether new streams are to have lanes. These two need no guard.
bool lanes_are_in_use(void);
// For a stream with a lane: whether it may go on as it is.
static inline bool lanes_are_calm(void)
{
    const Pool *pool = lanes_pool;
    return !pool_drain_is_gone(pool) && !__atomic_load_n(&pool->is_closing, __ATOMIC_RELAXED) &&
           !__atomic_load_n(&pool->fault, __ATOMIC_RELAXED);
}

// Whether a flight recorder takes the records, and whether that has a ring. They need no guard.
static inline bool lanes_are_sifted(void)
{
    return lanes_pool && lanes_pool->is_sifted;
}

static inline bool lanes_have_ring(void)
{
    return lanes_pool && lanes_pool->has_ring;
}

// Returns false if all lanes are taken. The drain does not see a lane until it is published.
bool lane_claim(Lane *lane, uint32_t tid);
// These two take a copy, as a stop may take a stream's lane away while its thread is in them.
void lane_publish(Lane lane, uint64_t start_ns);

// Adds a chunk of at least `*size` bytes after `last`, which is filled up to `cursor`, or is NULL.
// Returns its address and sets `*size`, or returns -errno: -ESHUTDOWN if the stream must leave the
// pool, and -ENOBUFS if the pool stays full, for which it waits a while if `is_patient`.
long lane_extend(Lane lane, const char *last, const char *cursor, size_t *size, bool is_patient);

// Leaves the lane to the drain. With `awaits`, waits a while for that to have written it.
void lane_close(Lane *lane, bool awaits);
// An interrupted writer may go on into a chunk that is no longer its own. Makes that harmless, and
// ends this process's use of the pool.
void lanes_disown_chunks(void);

// Whether this process has the lane, and the drain has not finished with it.
bool lane_is_ours(const PoolLane *lane);
// Says that all that the lane holds is in its file.
void lane_settle(PoolLane *lane);
// These two are for the lanes that are open, and those to come. The second says whether the process
// is about to exit or exec, so that the drain does not take that for a crash.
void lanes_set_hook_list(uint32_t number);
void lanes_set_ending(bool is_ending);

// Hurries the drain, and waits a while for `is_done`.
void lanes_await(bool (*is_done)(uint32_t argument), uint32_t argument);
// Closes all of this process's lanes, and waits a while for the drain to have written them.
void lanes_close_all(void);

extern const Component lanes_component;
