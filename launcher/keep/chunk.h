// A piece of one thread's stream that waits in memory, until it is known whether any of it is to be
// kept.
#pragma once

#include "common/format/binary.h"
#include "common/format/kept.h"
#include "common/format/waits.h"
#include "common/sets/intervals.h"

// A longer record gets a chunk to itself.
enum { CHUNK_WORDS = 4096 };

typedef struct {
    uint64_t number;
    KeptThread thread;
    BeginRecord waits; // of its process; all zeros if that records none
    TimeRange times;   // of all its records; the start may be too early
    uint64_t first_end_ns;
    uint64_t epoch; // where it begins
    uint64_t *words;
    size_t count, capacity;
    size_t kept_records; // at its last selection
    bool is_all_kept;
} Chunk;

Chunk *chunk_new(uint64_t number, const KeptThread *thread, uint64_t epoch);
void chunk_free(Chunk *chunk);
// The times of its records must be given apart.
void chunk_append(Chunk *chunk, const uint64_t *words, size_t count);

static inline void chunk_cover(Chunk *chunk, uint64_t start_ns, uint64_t end_ns)
{
    chunk->times.from_ns = MIN(chunk->times.from_ns, start_ns);
    chunk->times.to_ns = MAX(chunk->times.to_ns, end_ns);
    chunk->first_end_ns = MIN(chunk->first_end_ns, end_ns);
}

// Frees its spare room.
void chunk_seal(Chunk *chunk);
size_t chunk_memory(const Chunk *chunk);

// Makes `block` a KeptRecords with the records that reach into the `wanted` times. Returns false if
// they are no more than the last time. `end_ns` becomes the latest end among them.
bool chunk_select(Chunk *chunk, const GArray *wanted, GByteArray *block, uint64_t *end_ns);

// Reads the numbers that follow a line's type. False if there are fewer.
bool record_line_numbers(const uint64_t *record, uint64_t *numbers, size_t count);
// For a record that is no short call. False if it has no times.
bool record_find_times(const uint64_t *record, TimeRange *times);
