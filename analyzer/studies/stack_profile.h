// The stacks of the CPU samples or of the heap profile, each with all that it weighs.
#pragma once

#include "analyzer/model/journals.h"
#include "analyzer/studies/heap_peak.h"
#include "analyzer/studies/tree.h"

// Of CPU samples, the weight is in sampling periods. Of the heap, the count and the weight are
// estimates of all objects and bytes, sampled or not.
typedef struct {
    double count, weight;
} Amount;

typedef struct {
    Amount all;                     // sampled, or allocated
    Amount in_use;                  // at the end of the selected time, or at the peak
    double in_kernel, in_collector; // parts of the weight
    Stack frames;
} SampledStack;

typedef struct {
    Source source;
    GPtrArray *stacks; // of SampledStack; those that weigh something, and each once
    Amount all, in_use;
    uint64_t interval; // of the first journal; the others' periods are scaled to it
    uint64_t taken;    // how many samples the figures rest on
    bool has_exited;   // every process ended by exit, within the selected time
    // Parts of `all.weight`.
    double by_tick, in_kernel, in_collector, cut;
    HeapPeak peak;
    bool is_at_peak;
    bool peak_is_upper_bound; // as the ends of pooled processes are not known
    GHashTable *by_stack;     // private
} StackProfile;

StackProfile *stack_profile_read(Recording *recording, Source source, const Selection *selection,
                                 GError **error);
// Makes `in_use`, of a heap profile and its stacks, what was in use at the peak.
bool stack_profile_go_to_peak(StackProfile *profile, Recording *recording,
                              const Selection *selection, GError **error);
void stack_profile_free(StackProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackProfile, stack_profile_free)

// The weight of a function that is not selected goes to its nearest caller that is.
CallTree *stack_profile_tree(const StackProfile *profile, const Selection *selection,
                             bool with_inlined, bool only_in_use);
