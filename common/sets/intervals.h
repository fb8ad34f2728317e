// A set of times, as a GArray of TimeRange that are in order and apart.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

// Both ends belong to it.
typedef struct {
    uint64_t from_ns, to_ns;
} TimeRange;

GArray *intervals_new(void);
// Makes a set of any intervals, by sorting and joining them.
void intervals_settle(GArray *intervals);

// The index of the first that ends at or after `time_ns`; the length if none does.
size_t intervals_find(const GArray *intervals, uint64_t time_ns);
// Whether any of the time between the two is in the set, and whether all of it is.
bool intervals_touch(const GArray *intervals, uint64_t from_ns, uint64_t to_ns);
bool intervals_cover(const GArray *intervals, uint64_t from_ns, uint64_t to_ns);
// How much of it is.
uint64_t intervals_measure(const GArray *intervals, uint64_t from_ns, uint64_t to_ns);
