// Explains each hump by the critical paths of its calls, and judges which humps are worth telling.
#include <math.h>

#include "analyzer/model/throttling.h"
#include "analyzer/model/values.h"
#include "analyzer/studies/tail_parts.h"
#include "analyzer/studies/tail_private.h"
#include "analyzer/studies/tail_victims.h"

enum {
    MOST_SPANS = 2000,
    // A path costs by the callees in it, and deep recursion has the same ones in every call.
    MOST_INNER_CALLS = 2000000,
    ENOUGH_SPANS = 16,
    LEAST_REPEATS = 5,        // of a thing that is to be no coincidence
    LEAST_AMONG_VICTIMS = 30, // where some interrupt will have hit a few calls too
    // A call that holds a tenth of all, as an interpreter's main loop does, is not one of their
    // kind.
    OUTER_PART = 10,
    LEAST_NESTED = 20,
    // Interrupts and a busy host do not hold a call up for longer.
    LONGEST_NOISE_NS = 20000000,
    // Nor do cold caches, as in the first call after a thread has slept.
    LONGEST_COLDNESS_NS = 50000,
    // Nor those together with a stack sample and a late wake-up.
    LONGEST_JITTER_NS = 250000,
    // Samples do not show where less time than this goes.
    LEAST_SAMPLED_NS = 20000000,
};
// Nor do they take more than this part of all the time.
static const double MOST_NOISE = 0.06;
// A call is our doing if the collector is known to have had so much of its extra time. What goes
// with a pause is not logged, such as the first touch of our pages. So a call that has too few like
// it to bear out another cause needs less.
static const double OURS = 0.5, OURS_IF_LONE = 0.25;
// Of the first hump's extra time, what another needs to be told. Waiting for a CPU happens to
// every program, and needs more.
static const double NOTABLE = 0.02, NOTABLE_FOR_CPU = 0.25;

// An even choice of at most MOST_SPANS calls.
typedef struct {
    GArray *spans;
    uint64_t seen;
    uint64_t inner_calls; // of those spans, roughly
    unsigned halvings;
} Choice;

typedef struct {
    Choice choice;
    Distribution written;
    Choice own;    // the calls that the collector made slow
    double net_ns; // their time without its
    uint64_t outer_calls;
    TraitStudy *traits;
    uint64_t example_ns;
} Members;

struct HumpStudy {
    Tail *tail;
    double total_ns; // of all calls
    Choice typical;
    Members *members; // for each hump
};

HumpStudy *hump_study_new(Tail *tail, double total_ns, uint64_t first_ns, uint64_t last_ns)
{
    HumpStudy *study = g_new(HumpStudy, 1);
    *study = (HumpStudy){tail,
                         total_ns,
                         {.spans = g_array_new(false, false, sizeof(CallSpan))},
                         g_new0(Members, tail->humps->len)};
    for (size_t i = 0; i < tail->humps->len; i++) {
        study->members[i].choice.spans = g_array_new(false, false, sizeof(CallSpan));
        study->members[i].own.spans = g_array_new(false, false, sizeof(CallSpan));
        study->members[i].traits = trait_study_new(first_ns, last_ns);
    }
    return study;
}

void hump_study_free(HumpStudy *study)
{
    for (size_t i = 0; i < study->tail->humps->len; i++) {
        g_array_unref(study->members[i].choice.spans);
        g_array_unref(study->members[i].own.spans);
        distribution_clear(&study->members[i].written);
        trait_study_free(study->members[i].traits);
    }
    g_array_unref(study->typical.spans);
    g_free(study->members);
    g_free(study);
}

static Hump *hump_at(const HumpStudy *study, size_t index)
{
    return &g_array_index(study->tail->humps, Hump, index);
}

// A fixed step could fall in with a period of the program's, so the call's number is scrambled.
static bool is_drawn(uint64_t number, unsigned halvings)
{
    return !halvings || !(number * 0x9e3779b97f4a7c15 >> (64 - halvings));
}

static void offer(Choice *choice, const Call *call)
{
    CallSpan span = {call->thread, call->enter_ns, call->leave_ns,
                     call->span ? call->span->rule : 0, call->span ? call->span->key : 0};
    if (!is_drawn(choice->seen++, choice->halvings))
        return;
    g_array_append_val(choice->spans, span);
    choice->inner_calls += call->inner_calls;
    size_t count = choice->spans->len;
    if (count < (choice->inner_calls < MOST_INNER_CALLS ? MOST_SPANS : ENOUGH_SPANS))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (is_drawn(i, 1))
            g_array_index(choice->spans, CallSpan, kept++) =
                g_array_index(choice->spans, CallSpan, i);
    g_array_set_size(choice->spans, kept);
    choice->inner_calls /= 2;
    choice->halvings++;
}

static Members *members_of(const HumpStudy *study, const Call *call)
{
    for (size_t i = 0; i < study->tail->humps->len; i++)
        if (call->duration_ns >= hump_at(study, i)->from_ns &&
            call->duration_ns <= hump_at(study, i)->to_ns)
            return &study->members[i];
    return NULL;
}

// A span's name does not say which request it was, but its texts do.
static char *show_texts(const Call *call)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (Argument argument = call_arguments(call); argument_next(&argument);) {
        g_autofree char *shown =
            *argument.value.start == '"' ? call_show_value(call, argument.name) : NULL;
        if (shown)
            g_string_append_printf(text, "%s%s = %s", text->len ? ", " : "", argument.name, shown);
    }
    return text->len ? g_strdup(text->str) : NULL;
}

void hump_study_gather(HumpStudy *study, const Call *call, CallClass class, uint64_t nested_calls)
{
    Members *members = class == SLOW ? members_of(study, call) : NULL;
    if (class == TYPICAL)
        offer(&study->typical, call);
    if (!members)
        return;
    distribution_add(&members->written, call->duration_ns);
    members->outer_calls += nested_calls >= MAX(study->tail->all_calls / OUTER_PART, LEAST_NESTED);
    uint64_t own_ns = call->pause_ns +
                      throttling_excess_ns(call->thread->process, call->enter_ns, call->leave_ns);
    bool is_lone = hump_at(study, members - study->members)->calls < LEAST_REPEATS;
    if (own_ns >= (is_lone ? OURS_IF_LONE : OURS) * (call->duration_ns - study->tail->typical_ns)) {
        offer(&members->own, call);
        members->net_ns += call->duration_ns - MIN(call->pause_ns, call->duration_ns);
        return;
    }
    offer(&members->choice, call);
    trait_study_propose(members->traits, call);
    if (call->span && call->duration_ns > members->example_ns) {
        Hump *hump = hump_at(study, members - study->members);
        members->example_ns = call->duration_ns;
        g_free(hump->example);
        hump->example = show_texts(call);
    }
}

void hump_study_count(HumpStudy *study, const Call *call, CallClass class)
{
    Members *members = class == SLOW ? members_of(study, call) : NULL;
    if (members)
        trait_study_count(members->traits, call, SLOW);
    for (size_t i = 0; class == TYPICAL && i < study->tail->humps->len; i++)
        trait_study_count(study->members[i].traits, call, TYPICAL);
}

static const TailPart *main_part(const Hump *hump)
{
    return hump->parts && hump->parts->len ? &g_array_index(hump->parts, TailPart, 0) : NULL;
}

// Whatever strikes at random lands where the time is anyway, also on a thread that calls wait for.
static bool is_spread_as_usual(const Hump *hump)
{
    // A few hits may all land in code that has only this much of a typical call's time.
    static const double WITHIN_CHANCE = 0.1;
    // Noise also leaves small parts in odd places.
    static const double LEAST_TELLING = 0.2;
    double usual = 0, other = 0;
    for (size_t i = 0; i < hump->parts->len; i++) {
        const TailPart *part = &g_array_index(hump->parts, TailPart, i);
        double by_chance = hump->calls < LEAST_REPEATS ? WITHIN_CHANCE : part->share / 2;
        bool is_usual = !part->end.object && !part->is_unrecorded &&
                        part->faulting != FAULTS_MATTER && !part->pages &&
                        part->typical_share >= by_chance;
        if (is_usual || !i || part->share >= LEAST_TELLING)
            *(is_usual ? &usual : &other) += part->share;
    }
    return usual > other;
}

static HumpVerdict judge(const HumpStudy *study, const Hump *hump)
{
    if (!main_part(hump))
        return HUMP_UNCLEAR;
    uint64_t extra_ns = hump->median_ns - study->tail->typical_ns;
    bool is_slight = hump->extra_ns < MOST_NOISE * study->total_ns && extra_ns < LONGEST_NOISE_NS;
    if ((is_slight || 2 * extra_ns < study->tail->typical_ns) && is_spread_as_usual(hump))
        return HUMP_UNCLEAR;
    return main_part(hump)->share >= 0.5 && extra_ns < LONGEST_JITTER_NS &&
                   tail_part_may_be_throttled(study->tail, main_part(hump))
               ? HUMP_UNSEEN
               : HUMP_EXPLAINED;
}

// No wake is seen if a thread spins, polls, or waits for a lock of the kernel's.
static bool may_wait_unseen(const TailPart *part)
{
    if (tail_part_computes(part))
        return !part->is_ordinary_work;
    return !part->first.object && (part->polls || part->end.kind == WAITED_OTHER);
}

static char *compare_neighbours(const HumpStudy *study, const Slicer *slicer, const GArray *spans,
                                const TailPart *part, SegmentState state, bool with_samples)
{
    g_autoptr(Slices) during = slices_of_neighbours(slicer, spans, state, with_samples);
    g_autoptr(Slices) usually =
        slices_of_neighbours(slicer, study->typical.spans, state, with_samples);
    return tail_find_correlation(slicer, during, usually, tail_part_deepest(part));
}

static void correlate(const HumpStudy *study, const Slicer *slicer, Hump *hump, const GArray *spans,
                      const Slices *typical)
{
    const TailPart *part = main_part(hump);
    if (!typical || !part || !may_wait_unseen(part) || spans->len < LEAST_REPEATS ||
        slicer->graph->recording->threads->len < 2)
        return;
    bool with_samples = typical->ns >= LEAST_SAMPLED_NS;
    hump->correlation =
        compare_neighbours(study, slicer, spans, part, SEGMENT_RUNNING, with_samples);
    // A thread may also sleep because slow calls leave it without work, so this needs more reason.
    if (!hump->correlation && (part->may_spin || part->polls))
        hump->correlation = compare_neighbours(study, slicer, spans, part, SEGMENT_BLOCKED, false);
}

// Gives the hump parts only if the collector's work lies in code that typical calls do not run.
static void find_occasion(const HumpStudy *study, const Slicer *slicer, size_t index,
                          const Slices *typical)
{
    Hump *hump = hump_at(study, index);
    const Members *members = &study->members[index];
    if (!typical || members->own.seen < LEAST_REPEATS)
        return;
    g_autoptr(Slices) slow = slices_of_paths(slicer, members->own.spans);
    hump->parts = tail_find_parts(slicer, slow, typical, study->tail->typical_ns);
    hump->net_ns = (uint64_t)(members->net_ns / members->own.seen);
    // On a busy machine, that work also waits for a CPU.
    while (main_part(hump) && main_part(hump)->end.kind == WAITED_CPU)
        g_array_remove_index(hump->parts, 0);
    const TailPart *part = main_part(hump);
    if (!part || !part->chain->len || part->typical_share > 0 || part->first.object ||
        hump->net_ns < 2 * study->tail->typical_ns)
        g_clear_pointer(&hump->parts, g_array_unref);
}

// Leaves the hump with this share of its calls, since the others are our doing.
static void shrink(Hump *hump, double share)
{
    static const double AS_GOOD_AS_ALL = 0.8;
    hump->is_count_estimated = share < AS_GOOD_AS_ALL && hump->calls >= LEAST_REPEATS;
    hump->is_mostly_ours = share < 0.5;
    if (hump->is_count_estimated)
        hump->calls = (uint64_t)ceil(share * hump->calls);
    hump->extra_ns *= share;
    hump->weight *= share;
}

// Whether the hump is settled without a look at the paths of its calls.
static bool dismiss(const HumpStudy *study, const Slicer *slicer, size_t index,
                    const Slices *typical)
{
    Hump *hump = hump_at(study, index);
    const Members *members = &study->members[index];
    if (2 * members->outer_calls > hump->written_calls) {
        hump->verdict = HUMP_OUTER;
        return true;
    }
    if (2 * members->own.seen < hump->written_calls || members->choice.seen >= LEAST_REPEATS)
        return false;
    hump->verdict = hump->written_calls ? HUMP_COLLECTOR : HUMP_UNWRITTEN;
    find_occasion(study, slicer, index, typical);
    return true;
}

static bool explain(const HumpStudy *study, const Slicer *slicer, size_t index,
                    const Slices *typical, GError **error)
{
    // If samples hit most of the calls, interrupts will have hit enough others to make a few.
    static const double FEW_UNHIT = 0.5;
    // If they hit a third, the rest may be the victims of a timer whose sample was not taken. So it
    // needs a cause beyond the function's own code.
    static const double DOUBTFUL_UNHIT = 2.0 / 3;
    Hump *hump = hump_at(study, index);
    const Members *members = &study->members[index];
    GArray *spans = members->choice.spans;
    hump->written_calls = members->written.count;
    if (dismiss(study, slicer, index, typical))
        return true;
    hump->median_ns = distribution_percentile(&members->written, 500000);
    double share = (double)members->choice.seen / hump->written_calls, unhit = 1;
    g_autoptr(Slices) slow = slices_of_paths(slicer, spans);
    if (slow->is_due_to_samples) {
        if (!victims_remove(slicer, spans, study->tail->typical_ns, error))
            return false;
        unhit = (double)spans->len / slow->calls;
        if (spans->len < (unhit < FEW_UNHIT ? LEAST_AMONG_VICTIMS : LEAST_REPEATS)) {
            hump->verdict = HUMP_SAMPLED;
            return true;
        }
        slices_free(slow);
        slow = slices_of_paths(slicer, spans);
    }
    hump->followed = g_array_ref(spans);
    hump->parts = tail_find_parts(slicer, slow, typical, study->tail->typical_ns);
    hump->verdict = judge(study, hump);
    if (unhit < DOUBTFUL_UNHIT &&
        (hump->verdict != HUMP_EXPLAINED ||
         (tail_part_computes(main_part(hump)) && !main_part(hump)->chain->len)))
        hump->verdict = HUMP_SAMPLED;
    else
        shrink(hump, share * unhit);
    if (hump->verdict == HUMP_EXPLAINED && hump->weight >= NOTABLE * hump_at(study, 0)->weight)
        correlate(study, slicer, hump, spans, typical);
    return true;
}

static bool is_for_cpu(const Hump *hump)
{
    const TailPart *part = main_part(hump);
    return part && (part->first.kind == WAITED_CPU || part->last.kind == WAITED_CPU ||
                    part->end.kind == WAITED_CPU);
}

static double rank(const Hump *hump)
{
    // Nothing can be done about the others, so they come first only if they dwarf the rest.
    static const double OF_NO_USE = 0.02;
    bool is_of_use = hump->verdict == HUMP_EXPLAINED || hump->verdict == HUMP_UNWRITTEN;
    if (hump->verdict == HUMP_OUTER)
        return 0;
    return hump->weight * (!is_of_use ? OF_NO_USE : is_for_cpu(hump) ? NOTABLE_FOR_CPU : 1);
}

// Whether a hump is certain enough to be told after another.
static bool is_sure(const HumpStudy *study, const Hump *hump, double least_ns)
{
    // Nobody can act on our own cost, so it must be this many times as large as a hump that is
    // just worth telling.
    static const double NOTABLE_FOR_COLLECTOR = 5;
    // Cold caches slow down a little of everything, and leave no part with so much of the time.
    static const double BEYOND_COLDNESS = 2.0 / 3;
    // A busy host or a sibling hyperthread can make the usual code twice as slow, but hardly this.
    static const double BEYOND_NOISE = 3;
    if (hump->verdict == HUMP_COLLECTOR)
        return 2 * hump->written_calls >= hump->calls &&
               hump->extra_ns >= NOTABLE_FOR_COLLECTOR * least_ns;
    if (hump->verdict != HUMP_EXPLAINED || hump->is_mostly_ours)
        return false;
    // Among such short calls, a few samples are those of victims, and show the usual code.
    bool is_barely_sampled = main_part(hump)->is_sampled && hump->extra_ns < LEAST_SAMPLED_NS;
    uint64_t extra_ns = hump->median_ns - study->tail->typical_ns;
    if ((extra_ns < LONGEST_COLDNESS_NS && is_barely_sampled) ||
        (extra_ns < LONGEST_JITTER_NS && main_part(hump)->share < BEYOND_COLDNESS))
        return false;
    return !is_spread_as_usual(hump) || (hump->calls >= LEAST_REPEATS &&
                                         hump->median_ns >= BEYOND_NOISE * study->tail->typical_ns);
}

static void choose_told(const HumpStudy *study)
{
    Hump *first = hump_at(study, 0);
    for (size_t i = 1; i < study->tail->humps->len; i++)
        first = rank(hump_at(study, i)) > rank(first) ? hump_at(study, i) : first;
    for (size_t i = 0; i < study->tail->humps->len; i++) {
        Hump *hump = hump_at(study, i);
        double least_ns = (is_for_cpu(hump) ? NOTABLE_FOR_CPU : NOTABLE) * first->extra_ns;
        hump->weight = rank(hump);
        hump->is_told =
            hump == first || (is_sure(study, hump, least_ns) && hump->extra_ns >= least_ns);
    }
}

bool hump_study_explain(HumpStudy *study, const Slicer *slicer, uint64_t least_typical_calls,
                        GError **error)
{
    g_autoptr(Slices) typical = study->typical.seen >= MAX(least_typical_calls, 1)
                                    ? slices_of_paths(slicer, study->typical.spans)
                                    : NULL;
    study->tail->followed_typical = typical ? g_array_ref(study->typical.spans) : NULL;
    for (size_t i = 0; i < study->tail->humps->len; i++) {
        if (!explain(study, slicer, i, typical, error))
            return false;
        trait_study_choose(study->members[i].traits);
    }
    choose_told(study);
    return true;
}

void hump_study_conclude(HumpStudy *study, const Unwritten *unwritten)
{
    for (size_t i = 0; i < study->tail->humps->len; i++) {
        Hump *hump = hump_at(study, i);
        Tail alone = *study->tail;
        alone.causes = hump->traits = tail_new_causes();
        alone.slow_calls = hump->written_calls;
        alone.threshold_ns = hump->from_ns;
        if (alone.slow_calls && alone.typical_calls)
            trait_study_conclude(study->members[i].traits, unwritten, &alone);
        tail_sort_causes(hump->traits);
        // Chance does not pick calls by their values.
        const Cause *trait = hump->traits->len ? &g_array_index(hump->traits, Cause, 0) : NULL;
        if ((hump->verdict == HUMP_UNCLEAR || hump->verdict == HUMP_UNSEEN) && main_part(hump) &&
            trait && trait->share >= 0.5 && trait->kind != CAUSE_BURST &&
            trait->kind != CAUSE_THREAD) {
            hump->verdict = HUMP_EXPLAINED;
            hump->is_told = true;
        }
    }
}
