// How to record. One table gives each setting's variable, its option of `record`, its parser, its
// bounds and its help, so that `record` refuses exactly the values that the collector would.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/format/pool.h"
#include "common/format/session.h"

// Among the names that are exempt from the budget: the outermost hot functions, while they fit it.
#define EXEMPT_OUTERMOST "<outermost>"

#define UNLIMITED UINT64_MAX

// A text is NULL if it was not given, and otherwise points into what was parsed.
typedef struct {
    const char *configuration; // a path, or the name of a shipped one
    const char *folder;
    const char *session_token; // of the recording that an ancestor belongs to
    PoolAddress pool;          // which `record` drains
    bool shuns_pool;
    RecordFormat format;
    uint64_t limit;
    uint64_t min_duration_ns;
    uint64_t max_size;
    uint64_t budget_ppm;      // of the program's CPU time; 0 for no budget
    const char *exempt_names; // from the budget; separated by semicolons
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
    const char *heap_functions; // further allocators
    uint64_t branch_filter;
    bool counts_edges;
    uint64_t wait_threshold_ns;
} Settings;

#define SETTINGS_DEFAULT                                                                           \
    ((Settings){.limit = UNLIMITED,                                                                \
                .max_size = UNLIMITED,                                                             \
                .duration_ns = UNLIMITED,                                                          \
                .timeout_ns = UNLIMITED})

typedef struct Setting {
    const char *variable;
    const char *expected; // completes "expected ..."

    // NULL if `record` has no option for it, or one that does more than set the variable.
    const char *option;
    const char *argument; // as --help shows it; NULL for an option that sets the variable to 1
    const char *help;

    bool (*parse)(const struct Setting *setting, const char *text, void *field);
    size_t field; // its offset in Settings
    uint64_t least, most;
    char letter;        // of the option's short form, if it has one
    bool is_source;     // any value but 0 starts a recording, even with no configuration
    bool is_of_process; // `record` does not hand its own value on to a process that it attaches to
} Setting;

enum { SETTING_COUNT = 22 };
extern const Setting SETTING_TABLE[SETTING_COUNT];

// Returns false if `text` is not what the setting expects.
bool setting_parse(const Setting *setting, const char *text, Settings *parsed);

// Whether samples, the heap profile, branch records or waits are on.
static inline bool settings_have_source(const Settings *given)
{
    return given->sample_period_ns || given->heap_interval || given->branch_filter ||
           given->counts_edges || given->wait_threshold_ns;
}

// Whether threads have record files. In `stats` they hold only waits.
static inline bool settings_have_records(const Settings *given)
{
    return given->format != RECORD_FORMAT_STATS || given->wait_threshold_ns;
}

// The value of a variable among NAME=VALUE strings, or NULL if it is unset or empty.
const char *settings_variable(char *const *environment, const char *name);
// Whether these variables name a configuration or turn a source on. Their values are not checked.
bool settings_ask_for_recording(char *const *environment);
