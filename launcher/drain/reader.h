// Reads the lanes of a pool into a sink, a round at a time, and frees what it has read.
#pragma once

#include <stdbool.h>

#include "common/format/pool.h"
#include "launcher/drain/output.h"
#include "launcher/drain/sink.h"

typedef struct PoolReader PoolReader;

PoolReader *pool_reader_new(Pool *pool, Output *output, Sink *sink);

typedef struct {
    size_t words;      // that were read
    size_t open_lanes; // afterwards
} Round;

// Reads all that was written before the call. With `looks_for_dead`, it also ends the lanes of
// threads that have gone without closing them.
Round pool_reader_run_round(PoolReader *reader, bool looks_for_dead);

// Ends all streams, and finishes the sink. The lanes of threads that still run stay as they are.
void pool_reader_finish(PoolReader *reader);
