// The search for one part of the extra time. It starts from the difference between the slices of
// slow calls and those of typical ones, and follows the function that has most of it, callee by
// callee.
#pragma once

#include "analyzer/studies/tail.h"
#include "analyzer/studies/tail_slices.h"

// Fewer are no evidence that time was spent in a function.
enum { LEAST_SAMPLES = 3 };
// The descent goes on into a callee that has this much of the time with which it began.
static const double DOMINANT = 0.4;
// Functions whose times are this close are taken as one chain.
static const double ALIKE = 0.85;

// A slice in the difference.
typedef struct {
    const Slice *slice;
    double scale; // from its sums to the mean of a call; negative for a typical one
    size_t depth; // how many of its functions the descent has passed
} Term;

// Of some terms, or of one function in them.
typedef struct {
    const Function *function;
    double extra, typical, faults, depths, segments;
    uint64_t samples;
    bool is_traced;
} Sum;

typedef struct {
    const Slicer *slicer;
    const Slices *typical;
    GArray *terms;    // that the chain still covers
    GPtrArray *chain; // of Function, the outermost first
    size_t whole;     // how many of those have all the terms' time, and not just most
    const Function *largest_of_many; // if the chain is empty since no callee has much of the time
    const Function *landmark;        // as in a TailPart
    Sum sum;                         // of the terms
    Sum traced_sum;                  // the same where the chain had only traced functions
} Descent;

void terms_add(GArray *terms, const Slices *slices, double scale);
Sum terms_sum(const GArray *terms);
// Of the functions that have the most extra time beyond the descent's depth, the outermost.
Sum terms_find_heaviest(const GArray *terms);
Sum terms_find_heaviest_if(const GArray *terms, bool (*is_fit)(const Sum *));
// The slice whose value of the pointer at `offset` in its key has the most time in slow calls.
const Slice *terms_vote(const GArray *terms, size_t offset, bool *is_majority);
#define VOTE(terms, member, is_majority)                                                           \
    (terms_vote(terms, offsetof(SliceKey, member), is_majority)->key)

// Keeps the terms that go on to the function, or if it is NULL those of the studied one's
// own code. The terms that fall by the way go to `others`.
void descent_narrow(Descent *descent, const Function *function, GArray *others);
// Narrows the terms as far as one chain holds their time, and fills in the rest of the descent.
void descent_run(Descent *descent, GArray *others);
bool descent_mostly_unwinds(const Descent *descent);
// True also if `typical` is NULL.
bool slices_hardly_run(const Slices *typical, const Function *function);

// The part that a descent has found, without its shares.
TailPart descent_describe(const Descent *descent);
void tail_part_clear(void *data);

static inline const Term *term_at(const GArray *terms, size_t index)
{
    return &g_array_index(terms, Term, index);
}

static inline double term_ns(const Term *term)
{
    return term->scale * term->slice->ns;
}

static inline bool function_is_nameless(const Function *function)
{
    return strstr(function->name, "+0x") || *function->name == '[';
}

static inline bool descent_is_runtime(const Descent *descent, const Function *function)
{
    return wait_stacks_is_runtime(descent->slicer->graph->stacks, function);
}

// Has a name, and lies in the same module as the studied function. A span has no module.
static inline bool descent_is_familiar(const Descent *descent, const Function *function)
{
    const Function *studied = descent->slicer->function;
    return (studied->span_rule || modules_are_builds_of_one(function->module, studied->module)) &&
           !function_is_nameless(function) && !descent_is_runtime(descent, function);
}
