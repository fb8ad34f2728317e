// Enters every call in a histogram, by thread, function and second, and shows it to its function's
// chooser if it has one.
#pragma once

#include "common/spans/roles.h"
#include "launcher/command/keep_options.h"
#include "launcher/drain/sink.h"
#include "launcher/keep/chooser.h"
#include "launcher/keep/history.h"

// So many threads get histograms of their own, or fewer if they call many functions. All later ones
// share theirs, so that the history does not grow with the threads that come and go.
enum { TALLIES_MOST_THREADS = 64, TALLIES_FUNCTION_IDS = 1 << 22 };

typedef struct Tallies Tallies;

// One thread's latest calls of one function.
typedef struct {
    uint64_t start_ns; // of the second that they are in
    Chooser *chooser;
    Histogram durations;
    uint64_t key; // the hook list, the function and the thread
    // For the keeper.
    SpanFunction *span_end; // NULL unless it begins or ends a span
    uint32_t span_list;     // the hook list that names the spans
    bool is_listed;
} Tally;

// `options` must outlive the tallies.
Tallies *tallies_new(const KeepOptions *options, History *history);
void tallies_free(Tallies *tallies);

// Returns the thread's id in the history, which is 0 if it shares.
uint32_t tallies_add_thread(Tallies *tallies, const KeptThread *thread);
// The tally lasts as long as the tallies. `function` is below TALLIES_FUNCTION_IDS, and its
// name may be NULL.
Tally *tallies_find(Tallies *tallies, uint32_t hook_list, uint32_t thread, uint32_t function,
                    const char *name);

void tallies_turn(Tallies *tallies, Tally *tally, uint64_t time_ns);

__attribute__((always_inline)) static inline void tallies_add_call(Tallies *tallies, Tally *tally,
                                                                   CallTimes call)
{
    if (G_UNLIKELY(call.leave_ns - tally->start_ns >= 1000000000))
        tallies_turn(tallies, tally, call.leave_ns);
    histogram_add(&tally->durations, call.leave_ns - call.enter_ns);
    if (tally->chooser)
        chooser_see(tally->chooser, call);
}

// Moves all calls so far to the history. Returns how many tallies that makes.
size_t tallies_flush(Tallies *tallies);
// Appends the KeptStretches that the choosers want.
void tallies_choose(Tallies *tallies, uint64_t now_ns, GArray *stretches);
// Whether a call since then has reached its threshold.
bool tallies_have_slow_call(const Tallies *tallies);
// Whether any call so far was of a function that the rule with this index names.
bool tallies_have_met(const Tallies *tallies, size_t rule);
