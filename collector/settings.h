// How to record: what the RECORD_* variables say (docs/collector.md).
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/problem.h"
#include "common/format/session.h"

#define UNLIMITED UINT64_MAX

typedef struct {
    const char *configuration; // an absolute path, the name of a shipped one, or NULL
    const char *folder;        // absolute; NULL to keep statistics in memory
    const char *session_token; // of the recording that an ancestor belongs to, or NULL
    RecordFormat format;
    uint64_t limit;
    uint64_t min_duration_ns;
    uint64_t max_size;
    uint64_t duration_ns;
    uint64_t timeout_ns;
    int signal; // 0 for none
    bool paused;
    bool verbose;
    bool system_clock; // do not use the cycle counter

    // The other sources. Each is off at 0.
    uint64_t sample_period_ns;
    bool samples_by_timer;      // do not use perf
    uint64_t heap_interval;     // mean bytes between samples
    const char *heap_functions; // further allocators, or NULL
    uint64_t branch_filter;
    bool counts_edges;
} Settings;

extern Settings settings __attribute__((visibility("hidden")));

// Fills `settings` from NAME=VALUE strings. Nothing points into those afterwards.
bool settings_read(char *const *environment, bool is_in_memory, Problem *problem);

// The value of a variable, or NULL if it is unset or empty.
const char *settings_variable(char *const *environment, const char *name);
