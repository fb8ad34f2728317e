// Durations packed into bytes, seven bits to each. All zeros is an empty list of either kind.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { PACKED_MOST_BYTES = 10 }; // of one number

// In the order of their coming.
typedef struct {
    uint8_t *bytes;
    uint32_t length, capacity;
} PackedLog;

// In ascending order: each as its distance from the one before, and if it occurs more than once, a
// zero and the count. The more there are, the closer they lie and the less each takes.
typedef struct {
    uint8_t *bytes;
    size_t length;
} PackedSet;

typedef struct {
    uint64_t ns, count;
} DurationCount;

typedef struct {
    const uint8_t *at;
    size_t left;
    DurationCount item;
} PackedReader;

static inline uint8_t *packed_write(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = number | 0x80;
    *at++ = number;
    return at;
}

static inline bool packed_log_is_full(const PackedLog *log)
{
    return log->capacity - log->length < PACKED_MOST_BYTES;
}

void packed_log_grow(PackedLog *log);

// The log must not be full.
static inline void packed_log_add(PackedLog *log, uint64_t ns)
{
    log->length = packed_write(log->bytes + log->length, ns) - log->bytes;
}

// Empties the log, which keeps its capacity.
void packed_set_take_log(PackedSet *set, PackedLog *log);
// Adds counts[i] durations of first_ns + i.
void packed_set_add_counts(PackedSet *set, uint64_t first_ns, const uint64_t *counts,
                           size_t length);
// Leaves `from` empty.
void packed_set_absorb(PackedSet *into, PackedSet *from);

//     for (PackedReader reader = packed_set_read(set); packed_reader_next(&reader);)
PackedReader packed_set_read(const PackedSet *set);
bool packed_reader_next(PackedReader *reader);
