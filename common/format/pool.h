// The pool: shared memory in which traced threads leave binary records (binary.h) for `record` to
// write to the files. None of it is stored. It is a System V segment, so nobody can truncate it, a
// process needs neither a path nor a descriptor to reach it, and it goes with its last user.
//
// A thread that writes has a *lane*: a list of *chunks*, of which it fills the last. A chunk is all
// zeros when it is taken, and the head of a record is stored last, so a reader sees by itself how
// far a chunk is filled. The *drain*, a thread of `record`, reads each lane from its `position`,
// writes what it finds, moves the position on, and frees the chunks behind it.
//
// Any process may die at any point, so nothing here is locked. The kernel marks `drain` when that
// thread has ended, and from then on each process reads its own lanes to their ends.
#pragma once

#include <linux/futex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/format/mirrors.h"

enum {
    POOL_VERSION = 3,
    POOL_LANES = 1024,
    // Twice the lanes, so that threads which sit idle on a chunk cannot hold the others up.
    POOL_CHUNKS = 2048,
    POOL_CHUNK_WORDS = 4096,
    // A record that is larger than a chunk gets adjacent ones, which then count as one.
    POOL_LONGEST_SPAN = POOL_CHUNKS / 8,
};

// What leads to a pool. An id is used again when its segment has gone, but a key is not.
typedef struct {
    uint64_t key; // 0 for no pool
    int32_t id;
} PoolAddress;

typedef union {
    struct {
        uint64_t chunk : 11;
        uint64_t word : 21;
        uint64_t epoch : 32; // of the short calls from here on
    };
    uint64_t bits;
} PoolPosition;

// A lane's `status` is its serial number times LANE_STATES, plus one of these. A free one's is 0.
typedef enum { LANE_FREE, LANE_CLAIMED, LANE_OPEN, LANE_CLOSED, LANE_STATES } LaneState;

typedef struct {
    uint64_t status;
    uint64_t process;  // a serial number, which a fork and an exec change
    uint64_t start_ns; // of the thread
    uint32_t process_pid;
    uint32_t pid; // differs for a vfork child
    uint32_t tid;
    uint32_t pid_namespace; // in which those ids hold; 0 if not known
    uint32_t ledger;
    uint32_t hook_list;
    uint32_t format;        // of the file: a RecordFormat
    uint32_t is_counted;    // in the session's `pooled_threads`
    uint32_t ends_in_order; // its process has closed it, or is about to exit or exec
    uint64_t position;      // a PoolPosition; all before it is in the file
    // While this equals `position`, the drain may be writing, and the file had `size_before` bytes.
    uint64_t writing_from;
    uint64_t size_before;
} PoolLane;

#define POOL_NOT_WRITING UINT64_MAX

typedef struct {
    uint32_t span;
    uint32_t used; // words; valid once there is a next one
    uint32_t next; // 1 + the index of the lane's next chunk, or 0
    uint64_t taken_ns;
} PoolChunk;

typedef struct {
    uint64_t key;
    uint32_t version;
    uint32_t drain;      // a robust futex that the drain's thread holds
    uint32_t is_closing; // threads are to write their own files from now on
    int32_t fault;       // an errno while the drain cannot write; threads then only count
    uint32_t is_sifted;  // by a flight recorder, which also needs the samples
    uint32_t has_ring;   // the disk budget is then a part of that
    uint64_t folder_device, folder_inode;
    uint64_t pid_namespace; // the inode of the drain's
    uint64_t recording;     // `realtime_origin_ns` of the first one to use the pool

    _Alignas(64) uint64_t last_serial;
    uint32_t doorbell;    // a futex on which the drain sleeps
    uint32_t progress;    // a futex that changes when the drain frees a chunk or a lane
    uint32_t has_waiters; // for `progress`

    uint16_t owners[POOL_CHUNKS]; // 1 + the index of a lane, or 0 for a free chunk
    PoolChunk chunks[POOL_CHUNKS];
    PoolLane lanes[POOL_LANES];
    _Alignas(65536) uint64_t words[POOL_CHUNKS * POOL_CHUNK_WORDS];
    Mirrors mirrors;
} Pool;

static inline bool pool_drain_is_gone(const Pool *pool)
{
    return __atomic_load_n(&pool->drain, __ATOMIC_ACQUIRE) & FUTEX_OWNER_DIED;
}

static inline uint64_t lane_status(uint64_t serial, LaneState state)
{
    return serial * LANE_STATES + state;
}

// Faults the chunk's pages in. Reading does that quickest: the kernel then also maps their
// neighbours, if somebody has touched those before.
static inline void pool_touch_chunk(const Pool *pool, size_t index)
{
    enum { PAGE_WORDS = 512 };
    for (size_t word = 0; word < POOL_CHUNK_WORDS; word += PAGE_WORDS)
        (void)*(const volatile uint64_t *)&pool->words[index * POOL_CHUNK_WORDS + word];
}

// Whole records that lie side by side in the pool.
typedef struct {
    const uint64_t *words;
    size_t count;
} PoolRecords;

typedef enum {
    POOL_RECORDS,
    POOL_NEXT_CHUNK, // the chunk at the old position is done with
    POOL_END,        // of what has been written so far
    // A signal handler has filled the chunk, and the write that it interrupted has not gone on.
    POOL_HOLE,
    POOL_DAMAGED,
} PoolStep;

// Takes one step along a lane. It stays within the pool whatever that holds. A details line is held
// back until its call is there. With `skips_holes`, unfinished records are given up.
PoolStep pool_read(const Pool *pool, PoolPosition *at, bool skips_holes, PoolRecords *records);

// How many chunks the one at `index` covers, or 0 if that is damaged.
uint32_t pool_chunk_span(const Pool *pool, uint32_t index);
