// One finished call.
#pragma once

#include "analyzer/model/recording.h"
#include "common/format/text.h"

typedef struct Call {
    const Function *function;
    const Thread *thread;
    uint64_t enter_ns, leave_ns;
    Span values;  // "<return> <argc> <arg>...", or empty; values.h takes it apart
    Span details; // "key=value ...", or empty

    struct Call *caller; // the innermost written call around it, or NULL
    size_t depth;        // the number of its callers
    bool is_selected;    // it passes the whole selection
    // What trees show: like is_selected, but it is enough that one of its callers meets --where.
    bool is_shown;
    void *data; // the visitor's own; NULL at first

    // Final when the call is closed. The first two are less our own costs under --compensate.
    uint64_t duration_ns;
    uint64_t self_ns;
    uint64_t inner_calls;  // written ones, at any depth
    uint64_t capture_ns;   // guess_capture_ns of its direct callees
    uint64_t pause_ns;     // the collector's, at any depth
    uint64_t own_pause_ns; // those outside its callees

    // Private.
    uint64_t callees;
    bool meets_condition;
    GString *text;
} Call;

// False if it may have had callees that were not written.
static inline bool call_knows_self(const Call *call)
{
    return call->leave_ns - call->enter_ns < call->thread->shortest_unwritten_ns;
}

// A few numbers, which cost little to record.
enum { CHEAP_VALUES_BYTES = 32 };

// Roughly what recording a call's values and usage adds to its caller. The collector does not
// measure that, so this serves for a warning and for no figure.
static inline uint64_t guess_capture_ns(Span values, Span details)
{
    enum { BYTE_NS = 7, MOST_BYTES = 512, USAGE_NS = 4000 };
    bool has_usage =
        details.length && memmem(details.start, details.length, DETAIL_CPU "=", sizeof DETAIL_CPU);
    return BYTE_NS * (CLAMP(values.length, CHEAP_VALUES_BYTES, MOST_BYTES) - CHEAP_VALUES_BYTES) +
           (has_usage ? USAGE_NS : 0);
}
