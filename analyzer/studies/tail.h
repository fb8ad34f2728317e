// Why a function's slow calls are slow. They are found as humps in the distribution of durations,
// and set beside its typical calls, the middle half. Each hump's extra time is divided into parts
// along the critical paths, which make the finding. Apart from that, every difference is ranked as
// a cause. Which durations are slow or typical is decided over all calls, written or not. Only the
// written ones can tell why.
#pragma once

#include "analyzer/model/span_parts.h"
#include "analyzer/studies/waits.h"

typedef enum {
    // Where the time goes. These have times.
    CAUSE_SELF,
    CAUSE_UNKNOWN,     // what would be self time, if no callee could be missing
    CAUSE_CALLEE,      // the self time of a callee at any depth
    CAUSE_PAUSE,       // the collector's
    CAUSE_RARE_CALLEE, // one that typical calls hardly make, with its own callees
    CAUSE_WAITING,     // off the CPU after a voluntary context switch
    CAUSE_PREEMPTED,   // off the CPU after an involuntary one
    CAUSE_SAMPLED,     // on the CPU in code that is not traced, as stack samples estimate it
    // What the slow calls have in common.
    CAUSE_PAGE_FAULTS,
    CAUSE_VALUE, // of an argument, the result, errno or the call site
    CAUSE_RANGE, // of such a number
    CAUSE_CALLER,
    CAUSE_THREAD,
    CAUSE_BURST,
    CAUSE_KINDS,
} CauseKind;

// "callee", "page-faults" and so on.
const char *cause_kind_name(CauseKind kind);

typedef struct {
    double fraction; // of the calls that have it
    double ns;       // its mean over all the calls, if the cause has times
} CauseSide;

typedef struct {
    CauseKind kind;
    char *subject; // "dictFind", "fd = 4", "page faults"
    char *label;   // "time in dictFind", "fd = 4", "page faults"
    // How much of the tail it explains, from 0 to 1. With times, that is its part of a slow call's
    // extra time, averaged over the slow calls so that one outlier cannot decide. Without, it is
    // the part of the slow calls that have it beyond what typical calls lead one to expect.
    double share;
    double doubt; // what was taken off the share, as unwritten callees may have had it
    bool has_times;
    bool may_hide_callees; // its time may be that of calls that were not written
    bool lacks_typical;    // `typical` is not known, and `share` is the least that it can be
    CauseSide slow, typical;
} Cause;

typedef struct {
    const Stack *stack;
    uint64_t samples, cpu_ns;
} SlowStack;

typedef struct {
    Waited kind;
    char *object; // NULL if there is no such wait
} TailWait;

// Some of the extra time of a hump's calls. Parts do not overlap.
typedef struct {
    double share;         // of the extra time
    double typical_share; // what the same has of the time of typical calls
    // If the time is another thread's: the call's own wait, and the last of any further ones.
    TailWait first, last;
    GPtrArray *site; // of Function: where the call waited, as in `chain`
    char *thread;    // that other thread
    char *starting;  // with `is_unrecorded`, the processes that start: "sh and gzip"; may be NULL
    TailWait end;    // the wait in which the time was spent, if the thread did not run
    // Of Function, down to the deepest that holds the time. NULL stands for some that are left out.
    GPtrArray *chain;
    size_t whole; // so many of those have all the time, and the others most of it
    char *line;   // "file.c:12", in `line_function`; may be NULL
    const Function *line_function;
    // If the chain ends without a name, a callee that has one; may be NULL.
    const Function *landmark;
    // If the chain is empty, and the time is in many callees that each have little; else NULL.
    const Function *largest_of_many;
    enum { FAULTS_DO_NOT_MATTER, FAULTS_MAY_MATTER, FAULTS_MATTER } faulting;
    uint64_t faults; // extra page faults in a call, if they matter and are well counted
    bool is_sampled, is_unrecorded;
    bool spins;            // the time is in a runtime's function that waits on the CPU
    bool may_spin;         // or in one that is named as such functions are
    bool throws;           // most of the time goes to unwinding for exceptions
    bool is_ordinary_work; // in a traced function that only slow calls run, and no way of waiting
    bool pages;            // much of it may have gone to page faults that read from disk
    bool polls;            // the time is in several sleeps a call
    SpanUse use;           // of a span's thread
} TailPart;

typedef enum {
    HUMP_EXPLAINED, // it has at least one part
    HUMP_UNCLEAR,   // its time is spread as that of typical calls is
    HUMP_UNWRITTEN,
    HUMP_COLLECTOR, // its pauses, or its hooks before the budget took them out
    HUMP_SAMPLED,   // taking a stack sample made the calls slow
    HUMP_UNSEEN,    // the time may be in throttled functions, and no sample shows where
    HUMP_OUTER,     // the function is recursive, and each of these calls holds many of all
} HumpVerdict;

// Slow calls of about the same duration.
typedef struct {
    uint64_t from_ns, to_ns, median_ns;
    uint64_t calls, written_calls;
    double extra_ns; // of all its calls
    uint64_t net_ns; // with HUMP_COLLECTOR, a call's mean time without the collector's
    double weight;   // how much it matters beside the others
    HumpVerdict verdict;
    bool is_count_estimated; // calls that we made slow were taken off
    bool is_mostly_ours;
    bool is_told;      // the finding tells of it, if there is room
    GArray *parts;     // of TailPart, the largest first; may be NULL
    GArray *traits;    // of Cause: what its calls have in common, the best first
    char *example;     // the texts among the values of its slowest span; may be NULL
    GArray *followed;  // of CallSpan: the calls whose paths gave the parts; NULL if none did
    char *correlation; // what another thread runs meanwhile; may be NULL
} Hump;

// Which calls are slow. With all zeros they are found from the durations.
typedef struct {
    uint64_t threshold_ns;
    double share;
} SlowRule;

typedef struct {
    const Function *function;
    SlowRule rule;
    GArray *humps;                                  // of Hump
    uint64_t unwritten_calls, longest_unwritten_ns; // of those that are only in histograms
    bool is_kept;                                   // a flight recorder left them out
    bool is_of_written_only; // there are some, and the selection cannot be applied to them
    // With those, where it can. The last two are 0 if no call stands out.
    uint64_t all_calls, all_slow_calls, all_typical_calls;
    // The written ones, which are compared. Typical ones that are too few count as none.
    uint64_t slow_calls, typical_calls;
    GArray *followed_typical; // like a hump's `followed`
    bool spans_pause;         // recording was paused during one of the compared calls
    bool has_the_slowest;     // no unwritten call is slower than a written slow one
    uint64_t threshold_ns;    // slow calls take at least this
    uint64_t slow_ns;         // the median of the written slow calls, or of all if none was written
    uint64_t typical_ns;      // the median of all calls
    bool has_usage;           // CPU time, faults and switches were recorded
    GArray *causes;           // of Cause, the best explanation first
    char *finding;            // at most 500 bytes; may hold any bytes of the program's
    char *gaps;               // likewise: what is missing, and how to record it; NULL if nothing is
    // Of SlowStack: those sampled inside the written slow calls. NULL without stack samples.
    GPtrArray *slow_stacks;
    uint64_t slow_total_ns; // of those calls, if there are samples
} Tail;

// Returns a Tail for each of `functions`, in their order, in an array that frees them. It walks the
// calls three times for all of them, or four if they have values. --function, --group-by and
// --compensate have no say. `with_inlined` is about the frames of stacks. The graph may be empty.
GPtrArray *tail_explain(WaitGraph *graph, const Selection *selection, const GPtrArray *functions,
                        SlowRule rule, bool with_inlined, GError **error);

// Of Hump, in the order in which the finding tells of them.
GPtrArray *tail_list_told_humps(const Tail *tail);

// The outermost function that is called again and again and does not merely wait for input. If it
// is to be studied in this recording, a caller is taken for one that the budget has throttled.
const Function *tail_choose_function(WaitGraph *graph, const Selection *selection,
                                     bool is_for_this_recording, GError **error);

// Whether the call's own thread spent the part's time, and in no wait that was recorded.
static inline bool tail_part_computes(const TailPart *part)
{
    return !part->first.object && !part->end.object;
}

// Whether the part's time may be that of callees whose hooks the budget switched off.
bool tail_part_may_be_throttled(const Tail *tail, const TailPart *part);

// NULL if the chain is empty.
static inline const Function *tail_part_deepest(const TailPart *part)
{
    return part->chain->len ? part->chain->pdata[part->chain->len - 1] : NULL;
}

// As stack_list_functions, but without the callers of the tail's function if that is on the stack.
void tail_list_functions(const Tail *tail, const Stack *stack, bool with_inlined,
                         GPtrArray *functions);
