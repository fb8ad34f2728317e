// Remembers what each of the program's descriptors is, from its first use until it is closed.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/sources/waits/waiters.h"

enum { DESCRIPTOR_CHUNK = 256, DESCRIPTOR_CHUNKS = 4096 };

typedef enum { DESCRIPTOR_UNKNOWN, DESCRIPTOR_BEING_READ, DESCRIPTOR_KNOWN } DescriptorState;

typedef struct {
    uint8_t state; // a DescriptorState
    uint8_t kind;  // the WaitKind of a wait for it
    bool is_epoll;
    bool is_vague;
    bool has_been_locked;
    uint8_t peer_tries;      // left, while a Unix socket's peer has yet to be accepted
    WaitersKey edge_watcher; // the epoll set that has it edge-triggered for room, or 0
    // By `for_room`: what a wait on it is for, and whose waits a write or a read ends. They are 0
    // where no thread can be the waker, as for a file.
    WaitersKey waits[2];
    WaitersKey wakes[2];
    WaitObject object;
    uint64_t peer; // the `id` of the object that it wakes
} Descriptor;

typedef struct {
    _Alignas(64) Descriptor descriptors[DESCRIPTOR_CHUNK];
    char names[DESCRIPTOR_CHUNK][WAIT_LONGEST_NAME + 1];
} DescriptorChunk;

extern DescriptorChunk *descriptor_chunks[DESCRIPTOR_CHUNKS] __attribute__((visibility("hidden")));

// In whatever state. NULL if it has no place yet.
static inline Descriptor *descriptor_at(uint32_t number)
{
    if (__builtin_expect(number >= DESCRIPTOR_CHUNK * DESCRIPTOR_CHUNKS, false))
        return NULL;
    DescriptorChunk *chunk =
        __atomic_load_n(&descriptor_chunks[number / DESCRIPTOR_CHUNK], __ATOMIC_ACQUIRE);
    return chunk ? &chunk->descriptors[number % DESCRIPTOR_CHUNK] : NULL;
}

// NULL unless it is known already.
static inline Descriptor *descriptor_known(uint32_t number)
{
    Descriptor *descriptor = descriptor_at(number);
    return descriptor && __atomic_load_n(&descriptor->state, __ATOMIC_ACQUIRE) == DESCRIPTOR_KNOWN
               ? descriptor
               : NULL;
}

Descriptor *descriptor_identify(uint32_t number);

// NULL if it is not open, or memory is short.
static inline Descriptor *descriptor_find(uint32_t number)
{
    return descriptor_known(number) ?: descriptor_identify(number);
}

static inline WaitObject descriptor_lock(const Descriptor *descriptor)
{
    return wait_object(OBJECT_FILE_LOCK, descriptor->object.scope, descriptor->object.id);
}

// Asks again for the peer of one that has `peer_tries`.
Descriptor *descriptor_retry(uint32_t number);

// For one that has just been found.
const char *descriptor_name(uint32_t number);

static inline void descriptor_forget(uint32_t number)
{
    Descriptor *descriptor = descriptor_at(number);
    if (descriptor && descriptor->state != DESCRIPTOR_UNKNOWN)
        __atomic_store_n(&descriptor->state, DESCRIPTOR_UNKNOWN, __ATOMIC_RELAXED);
}

// Both ends are included.
void descriptors_forget(uint32_t first, uint32_t last);
// The first known one from `number` on, or -1.
int descriptors_next_known(uint32_t number);
void descriptors_restart_after_fork(void);
// No thread may be using them.
void descriptors_free(void);
