// Tells a thread that may have woken another whether that is worth a record: whether anybody, in
// any process of the recording, has waited for the object for a while.
//
// It is a table in shared memory, with a *slot* for each hash of an object. A waiter counts itself
// into its object's slot. One that waits for many objects counts itself into the slot of its epoll
// set or thread, and makes that slot a *watcher* of each object's. Nothing is locked. A collision,
// or a waiter that was killed, costs only wakes that end no wait.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/format/waits.h"

enum { WAITERS_SLOT_BITS = 15, WAITERS_WATCHERS = 3 };

// The low bits choose the slot. The others tell apart the objects that share it.
typedef uint32_t WaitersKey;

typedef struct {
    uint16_t count;
    uint16_t wakes; // the first few only
    uint32_t watchers[WAITERS_WATCHERS];
    uint64_t since_ns; // when `count` left 0
    uint64_t left_ns;  // when a long wait last ended, as the waiter is often quicker than its waker
} WaitersSlot;

typedef struct {
    WaitersSlot *slots;
    uint64_t long_ns;
    // So many of each object count anyway, if threads may have been waiting before the recording.
    uint16_t first_wakes;
} Waiters;

extern Waiters waiters __attribute__((visibility("hidden")));

// Returns false if the table is this process's alone.
bool waiters_open(uint64_t long_ns, bool knows_all);
// Lets one other user's processes use the table, if this is root's process and has made it.
void waiters_admit(uint32_t user);
void waiters_close(void);

// Never 0.
static inline WaitersKey waiters_key(WaitObject object)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t mixed = (object.scope * odd + object.id) * odd;
    mixed = ((mixed ^ mixed >> 32) + 2 * object.type + object.for_room) * odd;
    return mixed >> 32 | 1U << 31;
}

static inline WaitersSlot *waiters_slot(WaitersKey key)
{
    return &waiters.slots[key % (1 << WAITERS_SLOT_BITS)];
}

static inline void waiters_enter(WaitersKey key, uint64_t now)
{
    WaitersSlot *slot = waiters_slot(key);
    if (__builtin_expect(!__atomic_fetch_add(&slot->count, 1, __ATOMIC_RELAXED), true))
        __atomic_store_n(&slot->since_ns, now, __ATOMIC_RELAXED);
}

// After a wait that was not long.
static inline void waiters_count_out(WaitersKey key)
{
    __atomic_fetch_sub(&waiters_slot(key)->count, 1, __ATOMIC_RELEASE);
}

static inline void waiters_leave(WaitersKey key, uint64_t start_ns, uint64_t now)
{
    if (now - start_ns >= waiters.long_ns)
        __atomic_store_n(&waiters_slot(key)->left_ns, now, __ATOMIC_RELAXED);
    waiters_count_out(key);
}

// The object's own bits, and the watcher's slot.
static inline uint32_t waiters_entry(WaitersKey object, WaitersKey watcher)
{
    return object >> WAITERS_SLOT_BITS << WAITERS_SLOT_BITS | watcher % (1 << WAITERS_SLOT_BITS);
}

void waiters_add_watcher(WaitersKey object, WaitersKey watcher);

static inline void waiters_watch(WaitersKey object, WaitersKey watcher)
{
    if (__atomic_load_n(waiters_slot(object)->watchers, __ATOMIC_RELAXED) !=
        waiters_entry(object, watcher))
        waiters_add_watcher(object, watcher);
}

void waiters_unwatch(WaitersKey object, WaitersKey watcher);

bool waiters_look_closely(WaitersKey object, uint64_t start_ns, uint64_t now);

// Whether nobody waits for the object, or has left it since `start_ns`, at a glance.
static inline bool waiters_are_absent(WaitersKey object, uint64_t start_ns)
{
    const WaitersSlot *slot = waiters_slot(object);
    uint32_t anybody = __atomic_load_n(&slot->count, __ATOMIC_ACQUIRE);
#pragma GCC unroll 4
    for (size_t i = 0; i < WAITERS_WATCHERS; i++)
        anybody |= __atomic_load_n(&slot->watchers[i], __ATOMIC_RELAXED);
    return !anybody && slot->wakes >= waiters.first_wakes &&
           __atomic_load_n(&slot->left_ns, __ATOMIC_RELAXED) < start_ns;
}

// Whether a system call from `start_ns` to `now` may have ended a long wait for the object.
static inline bool waiters_are_there(WaitersKey object, uint64_t start_ns, uint64_t now)
{
    return !waiters_are_absent(object, start_ns) && waiters_look_closely(object, start_ns, now);
}
