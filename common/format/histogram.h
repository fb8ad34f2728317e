// Log-linear buckets for durations in ns. Row 0 holds 0 to 63 exactly; each later row splits one
// power of two into 64, so the middle of a bucket is within 0.8% of all that it holds.
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_COLUMN_BITS = 6,
    HISTOGRAM_COLUMNS = 1 << HISTOGRAM_COLUMN_BITS,
    HISTOGRAM_ROWS = 64 - HISTOGRAM_COLUMN_BITS + 1,
    HISTOGRAM_BUCKETS = HISTOGRAM_ROWS * HISTOGRAM_COLUMNS,
};

// The row is bucket / HISTOGRAM_COLUMNS, and the column is the remainder.
static inline unsigned histogram_bucket(uint64_t ns)
{
    unsigned shift = (63 ^ __builtin_clzll(ns | HISTOGRAM_COLUMNS)) - HISTOGRAM_COLUMN_BITS;
    return shift * HISTOGRAM_COLUMNS + (unsigned)(ns >> shift);
}

static inline uint64_t histogram_bucket_width(unsigned bucket)
{
    unsigned row = bucket / HISTOGRAM_COLUMNS;
    return (uint64_t)1 << (row ? row - 1 : 0);
}

static inline uint64_t histogram_bucket_least(unsigned bucket)
{
    if (bucket < HISTOGRAM_COLUMNS)
        return bucket;
    return (HISTOGRAM_COLUMNS + bucket % HISTOGRAM_COLUMNS) * histogram_bucket_width(bucket);
}
