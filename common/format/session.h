// The start of the `session` file: what holds for a whole recording. The rest of the file is the
// collector's own. Every process that records holds a shared flock on it, so the recording is
// finished when an exclusive one can be had.
#pragma once

#include <stdint.h>

#define SESSION_MAGIC "LRSESSN"
enum { SESSION_VERSION = 1 };

typedef enum { RECORD_FORMAT_TEXT, RECORD_FORMAT_BINARY, RECORD_FORMAT_STATS } RecordFormat;

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t format;              // the first process's RecordFormat
    uint64_t realtime_origin_ns;  // CLOCK_REALTIME at timestamp 0
    uint64_t monotonic_origin_ns; // CLOCK_MONOTONIC at timestamp 0
    uint64_t latest_ns;           // a timestamp at most a second before the last traced call
    uint64_t lost_calls;          // calls that could not even be counted for their function
    uint32_t cost_inside_ps;      // what the collector adds to a call's own duration; 0 if unknown
    uint32_t cost_total_ps;       // what one traced call adds to the calls around it
    char host[72];                // terminated
    char boot_id[40];             // terminated
} SessionHeader;

_Static_assert(sizeof(SessionHeader) == 168, "the layout is stored");
