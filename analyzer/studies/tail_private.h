// What the parts of the tail analysis share. tail.c drives the walks. For the finding, tail_humps.c
// finds the slow calls, tail_hump_study.c explains them by slices and parts, and tail_finding.c
// says it. For the ranked causes, tail_time.c finds where the time goes, tail_samples.c follows it
// into code that is not traced, and tail_traits.c finds what slow calls have in common. tail_gaps.c
// says what is missing.
#pragma once

#include "analyzer/model/unwritten.h"
#include "analyzer/studies/tail.h"
#include "analyzer/studies/tail_slices.h"

typedef enum { SLOW, TYPICAL, NEITHER } CallClass;

// A number for slow calls and one for typical ones.
typedef uint64_t ByClass[NEITHER];

// Symbols that share their code are one function to a stack.
static inline bool tail_is_same_code(const Function *a, const Function *b)
{
    return a == b || (a->address && a->address == b->address && a->module == b->module);
}

// The longest duration that does not stand out.
uint64_t tail_find_body_end(const Distribution *durations);
// Fills the tail's humps, the weightiest first. Its `typical_ns` is known.
void tail_find_humps(const Distribution *durations, SlowRule rule, Tail *tail);

// In a first walk the closed calls are gathered, then explained, and in a second they are counted.
// SLOW is here any call that may be in a hump.
typedef struct HumpStudy HumpStudy;
HumpStudy *hump_study_new(Tail *tail, double total_ns, uint64_t first_ns, uint64_t last_ns);
void hump_study_free(HumpStudy *study);
// `nested_calls` are those of the same function inside it.
void hump_study_gather(HumpStudy *study, const Call *call, CallClass class, uint64_t nested_calls);
bool hump_study_explain(HumpStudy *study, const Slicer *slicer, uint64_t least_typical_calls,
                        GError **error);
void hump_study_count(HumpStudy *study, const Call *call, CallClass class);
void hump_study_conclude(HumpStudy *study, const Unwritten *unwritten);

GArray *tail_new_causes(void);
void tail_sort_causes(GArray *causes);
void tail_add_cause(Tail *tail, Cause cause);
CauseSide tail_side(const Tail *tail, CallClass class, uint64_t calls, uint64_t total_ns);

char *tail_word_finding(const Tail *tail);
char *tail_word_gaps(const Tail *tail, const Unwritten *unwritten);

// What a call's callees at any depth took, by function. The sums of all open calls lie on one
// stack, so a closed call's sums are its caller's without being moved.
typedef struct CalleeStack CalleeStack;
CalleeStack *callee_stack_new(const Unwritten *unwritten);
void callee_stack_free(CalleeStack *stack);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CalleeStack, callee_stack_free)

// Some part of the calls' time.
typedef struct {
    ByClass calls, ns;
    double weighted_ns; // of the slow calls, each divided by the call's extra time
    double doubtful_ns; // weighted likewise
} TimePart;

void time_part_add(TimePart *part, CallClass class, double weight, uint64_t ns, bool is_present);

typedef struct TimeStudy TimeStudy;
TimeStudy *time_study_new(double typical_mean_ns);
void time_study_free(TimeStudy *study);
// 1 / the extra time of a slow call, and 0 for a typical one.
double time_study_weight(const TimeStudy *study, const Call *call, CallClass class);
double time_study_sum_weights(const TimeStudy *study);
bool time_study_has_callee(const TimeStudy *study, const Function *function);
// The part as a cause, with no name yet. `missing_ns` is the most that unwritten calls can add to
// its mean in typical calls.
Cause time_study_describe(const TimeStudy *study, const Tail *tail, const TimePart *part,
                          CauseKind kind, double missing_ns);
void time_study_conclude(const TimeStudy *study, const Unwritten *unwritten, Tail *tail);

// Every call is to be opened and closed. `study` is NULL for one that is neither slow nor typical.
void callee_stack_open(CalleeStack *stack, const TimeStudy *study);
void callee_stack_close(CalleeStack *stack, const Call *call, TimeStudy *study, CallClass class);

typedef struct SampleStudy SampleStudy;
SampleStudy *sample_study_new(Tail *tail, bool with_inlined);
void sample_study_free(SampleStudy *study);
// For each slow or typical call, when it is opened. `weight` is its time_study_weight.
void sample_study_count(SampleStudy *study, EventCursor *samples, const Call *call, CallClass class,
                        double weight);
void sample_study_conclude(SampleStudy *study, const TimeStudy *times);

typedef struct TraitStudy TraitStudy;
TraitStudy *trait_study_new(uint64_t first_ns, uint64_t last_ns);
void trait_study_free(TraitStudy *study);
// First the slow calls propose values, then the likely ones are chosen, and then counted.
void trait_study_propose(TraitStudy *study, const Call *slow_call);
void trait_study_choose(TraitStudy *study);
void trait_study_count(TraitStudy *study, const Call *call, CallClass class);
void trait_study_conclude(const TraitStudy *study, const Unwritten *unwritten, Tail *tail);
