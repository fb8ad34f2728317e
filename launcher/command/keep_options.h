// The options of the flight recorder: --keep, --ring and their companions.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/settings/settings.h"

// Which calls of a function are slow.
typedef struct {
    char *name;            // as a NameSet takes it
    uint64_t threshold_ns; // those that take this long; UINT64_MAX for none
    double share;          // and this part of them, the slowest; 0 for none
    bool is_implied;       // by --why, whose report says if there was no call
} KeepRule;

typedef struct {
    KeepRule *rules; // with none, a ring keeps every call
    size_t rule_count;
    uint64_t ring_size;   // UNLIMITED if there is no ring
    uint64_t max_size;    // UNLIMITED if there is none
    uint64_t buffer_size; // of the memory for the recent past
    int save_signal;      // 0 if there are no rules
} KeepOptions;

static inline bool keep_options_are_on(const KeepOptions *keep)
{
    return keep->rule_count || keep->ring_size != UNLIMITED;
}

// Parses `NAME>TIME` or `NAME>SHARE%`. Free the rule's name with g_free.
bool keep_rule_parse(const char *text, KeepRule *rule);

void keep_options_add(GOptionContext *context);
// After the command line has been parsed. Exits on wrong usage. `studied`, which may be NULL, is a
// function whose slowest calls are kept unless a rule names it.
KeepOptions keep_options_settle(const Settings *settings, const char *studied);
