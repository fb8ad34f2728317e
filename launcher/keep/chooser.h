// Chooses which calls of one function to keep: the slow ones, and a few by lot. It is shown every
// call, and is asked about once a second. So it judges with hindsight, and a short run is judged as
// a whole.
#pragma once

#include "common/format/kept.h"
#include "common/sets/histogram.h"

// With a share, so many of the slowest calls so far are kept, however few the share comes to.
enum { CHOOSER_SLOWEST = 20 };

typedef struct {
    uint64_t enter_ns, leave_ns;
} CallTimes;

// All fields but `has_slow_call` are private.
typedef struct {
    uint64_t threshold_ns;
    double share;
    GRand *random;
    uint64_t new_calls; // since the last choice, like the two arrays
    bool has_slow_call; // among those, by the threshold

    uint64_t candidate_ns;                    // no shorter call can be slow
    GArray *candidates;                       // of CallTimes
    Histogram recent;                         // of all calls, with less weight for old ones
    uint64_t slowest_ns[CHOOSER_SLOWEST + 1]; // descending; the last is the runner-up

    GArray *lots;       // of CallTimes: each new call is here with the chance 1 / `odds`
    uint64_t odds;      // a power of two
    uint64_t until_lot; // calls
    uint64_t all_calls;
    double allowance; // of typical calls
    uint64_t first_ns, last_ns;
} Chooser;

// A call is slow if it takes `threshold_ns` or more, or is among the slowest `share` of the calls.
// They are UINT64_MAX and 0 for none. `random` must outlive the chooser.
Chooser *chooser_new(uint64_t threshold_ns, double share, GRand *random);
void chooser_free(Chooser *chooser);

void chooser_add_candidate(Chooser *chooser, CallTimes call);
void chooser_draw_lot(Chooser *chooser, CallTimes call);

__attribute__((always_inline)) static inline void chooser_see(Chooser *chooser, CallTimes call)
{
    uint64_t ns = call.leave_ns - call.enter_ns;
    chooser->new_calls++;
    if (chooser->share > 0)
        ++*histogram_counter(&chooser->recent, histogram_bucket(ns));
    if (G_UNLIKELY(ns >= chooser->candidate_ns))
        chooser_add_candidate(chooser, call);
    if (G_UNLIKELY(--chooser->until_lot == 0))
        chooser_draw_lot(chooser, call);
}

// Appends a KeptStretch for each call that it chooses among those seen since the last time.
void chooser_choose(Chooser *chooser, uint64_t now_ns, GArray *stretches);
