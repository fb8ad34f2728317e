#include "collector/recording/components.h"

#include "collector/budget/budget.h"
#include "collector/libc/malloc.h"
#include "collector/modules/code_ranges.h"
#include "collector/modules/points.h"
#include "collector/modules/probing.h"
#include "collector/modules/shared_throttles.h"
#include "collector/modules/system_calls.h"
#include "collector/output/hook_list.h"
#include "collector/output/journal.h"
#include "collector/output/lanes.h"
#include "collector/output/ledger.h"
#include "collector/output/mirror.h"
#include "collector/output/overflow.h"
#include "collector/output/session.h"
#include "collector/process/control.h"
#include "collector/process/ending.h"
#include "collector/process/listeners.h"
#include "collector/recording/recording.h"
#include "collector/runtime/guard.h"
#include "collector/sources/branches/edges.h"
#include "collector/sources/branches/hardware.h"
#include "collector/sources/heap/heap.h"
#include "collector/sources/samples/samples.h"
#include "collector/sources/samples/tickers.h"
#include "collector/sources/waits/waits.h"
#include "collector/stacks/unwind.h"
#include "collector/trace/details.h"
#include "collector/trace/frames.h"
#include "collector/trace/rescue.h"
#include "collector/trace/tally.h"
#include "collector/trace/thread.h"
#include "collector/trace/unmirror.h"

static void finish_hooks(bool is_quiet)
{
    if (is_quiet)
        hooks_free_configuration();
}

static void finish_frames(bool is_quiet)
{
    (is_quiet ? frames_free : frames_abandon)();
}

static void finish_tallies(bool is_quiet)
{
    (void)is_quiet;
    tallies_free_inherited();
}

// For a part that has only a plain function or two to call.
#define COMPONENT(...) (&(const Component){__VA_ARGS__})

// Events go down this table, but `stop` and `finish` go up. So an entry may use those above it.
const Component *const components[] = {
    // First: after a fork, their locks may be held by threads that are gone.
    COMPONENT(.after_fork = guard_restart_after_fork),
    COMPONENT(.after_fork = malloc_restart_after_fork),

    // Finishes last: closing any other file needs the folder and the disk budget.
    &session_component,
    &lanes_component,
    // Finishes when the ledger and the journals have let go of their mirrors.
    &mirror_component,
    &hook_list_component,
    &overflow_component,
    // Frees what threads and frames refer to, so it finishes after them.
    COMPONENT(.finish = finish_hooks),
    &ledger_component,
    // Below the ledger, in which the frames lie.
    COMPONENT(.finish = finish_frames, .after_fork = frames_abandon),
    COMPONENT(.finish = finish_tallies, .after_fork = tallies_abandon_inherited),
    COMPONENT(.prepare = details_start),
    // Finishes after the threads have written their last, while hooks still have their names.
    &rescue_component,
    // Below the ledger, into which threads point. It gives a forked child fresh thread-local
    // storage, so an `after_fork` that takes a guard belongs below.
    &threads_component,
    &unmirror_component,
    COMPONENT(.prepare = listeners_subscribe),
    &probing_component,
    &points_component,
    &system_calls_component,

    // Above the sources: a recording that starts paused must be so before the first sample.
    &control_component,
    &code_ranges_component,
    COMPONENT(.after_fork = unwind_restart_after_fork),
    // Above the sources: they write until they stop, and a child must not write to its parent's.
    &journals_component,

    &hardware_branches_component,
    &edges_component,
    &heap_profile_component,
    &samples_component,
    &waits_component,

    // Below the sources, which have opened their journals by now.
    &empty_journals_component,
    // Below all that a tick uses, and late, so that our own start is not sampled.
    &tickers_component,
    &shared_throttles_component,
    // Late, as our own start earns no allowance.
    &budget_component,
    // Starts last, so that our start is not counted as the program's CPU time. Finishes first,
    // while the threads and the ledger are there to take the end.
    &ending_component,
    // Last after a fork: it undoes all of the above in a child that is not to be recorded.
    &recording_component,
    NULL,
};
