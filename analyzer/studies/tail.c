#include "analyzer/model/distribution.h"
#include "analyzer/model/journals.h"
#include "analyzer/model/values.h"
#include "analyzer/model/walk.h"
#include "analyzer/studies/tail_private.h"
#include "common/format/text.h"

static const double LEAST_SHARE = 0.02;
// Where only some typical calls were written, it takes so many to stand for all.
enum { LEAST_TYPICAL_CALLS = 20 };

// Causes overlap: a sleep is also self time. Of equal shares, the one that says more comes first.
static const struct {
    const char *name;
    double insight;
} KINDS[CAUSE_KINDS] = {
    [CAUSE_RARE_CALLEE] = {"rare-callee", 1},
    [CAUSE_PAUSE] = {"pause", 1},
    [CAUSE_PAGE_FAULTS] = {"page-faults", 0.97},
    [CAUSE_WAITING] = {"waiting", 0.95},
    [CAUSE_PREEMPTED] = {"preempted", 0.95},
    [CAUSE_VALUE] = {"value", 0.9},
    [CAUSE_SAMPLED] = {"sampled", 0.85},
    [CAUSE_RANGE] = {"range", 0.8},
    [CAUSE_CALLEE] = {"callee", 0.75},
    [CAUSE_CALLER] = {"caller", 0.7},
    [CAUSE_THREAD] = {"thread", 0.7},
    [CAUSE_BURST] = {"burst", 0.65},
    [CAUSE_SELF] = {"self", 0.4},
    [CAUSE_UNKNOWN] = {"unknown", 0.4},
};

// One function under study.
typedef struct {
    Tail *tail;
    Distribution durations; // of all calls, until the classes are drawn
    Distribution written_slow;
    uint64_t first_ns, last_ns;
    uint64_t longest_skipped_ns; // of the written calls that are not compared
    bool has_values;
    size_t numbered; // calls so far, in the walk that gathers
    uint64_t typical_from_ns, typical_to_ns;
    double typical_total_ns;
    uint64_t least_slow_ns; // of any hump
    HumpStudy *humps;       // NULL if no call stands out
    TimeStudy *times;       // likewise
    TraitStudy *traits;
    SampleStudy *samples; // NULL also if the recording has none
} Subject;

typedef struct {
    Subject **by_function;
    size_t function_count;
    CalleeStack *callees;
    const Unwritten *unwritten;
    EventCursor *samples; // NULL if the recording has none
    bool with_inlined;
    WaitGraph *graph;
    const GPtrArray *functions;
} Inquiry;

const char *cause_kind_name(CauseKind kind)
{
    return KINDS[kind].name;
}

static void clear_cause(void *data)
{
    Cause *cause = data;
    g_free(cause->subject);
    g_free(cause->label);
}

GArray *tail_new_causes(void)
{
    GArray *causes = g_array_new(false, false, sizeof(Cause));
    g_array_set_clear_func(causes, clear_cause);
    return causes;
}

void tail_add_cause(Tail *tail, Cause cause)
{
    cause.share = MIN(cause.share, 1);
    if (cause.share >= LEAST_SHARE)
        g_array_append_val(tail->causes, cause);
    else
        clear_cause(&cause);
}

CauseSide tail_side(const Tail *tail, CallClass class, uint64_t calls, uint64_t total_ns)
{
    double all = class == SLOW ? tail->slow_calls : tail->typical_calls;
    return all ? (CauseSide){calls / all, total_ns / all} : (CauseSide){0};
}

static Subject *subject_of(const Inquiry *inquiry, const Call *call)
{
    uint32_t index = call->function->index;
    return call->is_selected && index < inquiry->function_count ? inquiry->by_function[index]
                                                                : NULL;
}

// SLOW for a call that may be in any hump.
static CallClass classify_widely(const Subject *subject, const Call *call)
{
    if (!subject || !subject->humps)
        return NEITHER;
    uint64_t ns = call->duration_ns;
    if (ns >= subject->least_slow_ns) {
        const SlowRule *rule = &subject->tail->rule;
        bool is_wanted = rule->threshold_ns || rule->share > 0
                             ? kept_is_complete(call->thread, call->enter_ns, call->leave_ns)
                             : kept_is_on_purpose(call->thread, call->enter_ns, call->leave_ns);
        return is_wanted ? SLOW : NEITHER;
    }
    return ns >= subject->typical_from_ns && ns <= subject->typical_to_ns &&
                   kept_is_fair(call->thread, call->enter_ns, call->leave_ns)
               ? TYPICAL
               : NEITHER;
}

// For the ranked causes, which are of the humps that are told.
static CallClass classify(const Subject *subject, const Call *call)
{
    CallClass class = classify_widely(subject, call);
    return class == SLOW && call->duration_ns < subject->tail->threshold_ns ? NEITHER : class;
}

static void number(void *inquiry, Call *call)
{
    Subject *subject = subject_of(inquiry, call);
    if (subject)
        call->data = GSIZE_TO_POINTER(++subject->numbered);
}

static void gather(void *inquiry, Call *call)
{
    Subject *subject = subject_of(inquiry, call);
    CallClass class = classify_widely(subject, call);
    if (class != NEITHER)
        hump_study_gather(subject->humps, call, class,
                          subject->numbered - GPOINTER_TO_SIZE(call->data));
}

static void measure(void *inquiry, Call *call)
{
    Subject *subject = subject_of(inquiry, call);
    uint64_t cpu_ns;
    if (!subject)
        return;
    distribution_add(&subject->durations, call->duration_ns);
    subject->first_ns = MIN(subject->first_ns, call->enter_ns);
    subject->last_ns = MAX(subject->last_ns, call->enter_ns);
    subject->has_values |= call->values.length || call->details.length;
    if (call->details.length && !subject->tail->has_usage)
        subject->tail->has_usage = call_find_detail(call, DETAIL_CPU, &cpu_ns);
}

static void propose_values(void *inquiry, Call *call)
{
    Subject *subject = subject_of(inquiry, call);
    if (classify(subject, call) == SLOW)
        trait_study_propose(subject->traits, call);
}

static void open_call(void *context, Call *call)
{
    const Inquiry *inquiry = context;
    const Subject *subject = subject_of(inquiry, call);
    CallClass class = classify(subject, call);
    call->wants_parts = class != NEITHER;
    callee_stack_open(inquiry->callees, class == NEITHER ? NULL : subject->times);
    if (class != NEITHER && subject->samples)
        sample_study_count(subject->samples, inquiry->samples, call, class,
                           time_study_weight(subject->times, call, class));
}

static void close_call(void *context, Call *call)
{
    const Inquiry *inquiry = context;
    Subject *subject = subject_of(inquiry, call);
    CallClass class = classify(subject, call);
    callee_stack_close(inquiry->callees, call, class == NEITHER ? NULL : subject->times, class);
    if (subject && subject->humps)
        hump_study_count(subject->humps, call, classify_widely(subject, call));
    if (class == NEITHER && subject)
        subject->longest_skipped_ns = MAX(subject->longest_skipped_ns, call->duration_ns);
    if (class == NEITHER)
        return;
    trait_study_count(subject->traits, call, class);
    if (class == SLOW)
        distribution_add(&subject->written_slow, call->duration_ns);
    else
        subject->tail->typical_calls++;
}

static void count_typical(void *context, uint64_t ns, uint64_t count)
{
    Subject *subject = context;
    if (ns >= subject->typical_from_ns && ns <= subject->typical_to_ns) {
        subject->tail->all_typical_calls += count;
        subject->typical_total_ns += (double)ns * count;
    }
}

static void count_slow(void *context, uint64_t ns, uint64_t count)
{
    Tail *tail = context;
    tail->all_slow_calls += ns >= tail->threshold_ns ? count : 0;
}

static void find_humps(Subject *subject)
{
    Tail *tail = subject->tail;
    const Distribution *durations = &subject->durations;
    uint64_t count = tail->all_calls = durations->count;
    if (count < 2)
        return;
    uint64_t ranks[] = {(count + 3) / 4, (count + 1) / 2, count - count / 4};
    uint64_t ns[G_N_ELEMENTS(ranks)];
    distribution_at_ranks(durations, ranks, ns, G_N_ELEMENTS(ranks));
    tail->typical_ns = ns[1];
    tail_find_humps(durations, tail->rule, tail);
    if (!tail->humps->len)
        return;
    subject->least_slow_ns = UINT64_MAX;
    for (size_t i = 0; i < tail->humps->len; i++)
        subject->least_slow_ns =
            MIN(subject->least_slow_ns, g_array_index(tail->humps, Hump, i).from_ns);
    subject->typical_from_ns = ns[0];
    subject->typical_to_ns =
        MIN(MIN(ns[2], tail_find_body_end(durations)), subject->least_slow_ns - 1);
    distribution_visit(durations, count_typical, subject);
    subject->humps = hump_study_new(tail, durations->total_ns, subject->first_ns, subject->last_ns);
}

static bool explain_humps(Subject *subject, const Slicer *slicer, GError **error)
{
    Tail *tail = subject->tail;
    if (!hump_study_explain(subject->humps, slicer,
                            MIN(tail->all_typical_calls, LEAST_TYPICAL_CALLS), error))
        return false;
    tail->threshold_ns = UINT64_MAX;
    for (size_t i = 0; i < tail->humps->len; i++) {
        const Hump *hump = &g_array_index(tail->humps, Hump, i);
        if (hump->is_told && hump->from_ns < tail->threshold_ns) {
            tail->threshold_ns = hump->from_ns;
            tail->slow_ns = hump->median_ns;
        }
    }
    distribution_visit(&subject->durations, count_slow, tail);
    subject->times = time_study_new(subject->typical_total_ns / MAX(tail->all_typical_calls, 1));
    subject->traits = trait_study_new(subject->first_ns, subject->last_ns);
    return true;
}

static int compare_causes(const void *left, const void *right)
{
    const Cause *a = left;
    const Cause *b = right;
    double of_a = a->share * KINDS[a->kind].insight;
    double of_b = b->share * KINDS[b->kind].insight;
    return of_a != of_b ? (of_a < of_b) - (of_a > of_b) : strcmp(a->label, b->label);
}

void tail_sort_causes(GArray *causes)
{
    g_array_sort(causes, compare_causes);
}

static void weigh_causes(Subject *subject, const Unwritten *unwritten)
{
    Tail *tail = subject->tail;
    const Distribution *slow = &subject->written_slow;
    tail->slow_calls = slow->count;
    distribution_at_ranks(slow, &(uint64_t){slow->count - slow->count / 2}, &tail->slow_ns, 1);
    tail->has_the_slowest =
        MAX(tail->longest_unwritten_ns, subject->longest_skipped_ns) <= slow->min_ns;
    if (tail->typical_calls < MIN(tail->all_typical_calls, LEAST_TYPICAL_CALLS))
        tail->typical_calls = 0;
    time_study_conclude(subject->times, unwritten, tail);
    if (subject->samples)
        sample_study_conclude(subject->samples, subject->times);
    if (tail->typical_calls)
        trait_study_conclude(subject->traits, unwritten, tail);
    tail_sort_causes(tail->causes);
}

static void conclude(Subject *subject, const Unwritten *unwritten)
{
    if (subject->written_slow.count)
        weigh_causes(subject, unwritten);
    if (subject->humps)
        hump_study_conclude(subject->humps, unwritten);
    subject->tail->finding = tail_word_finding(subject->tail);
    subject->tail->gaps = tail_word_gaps(subject->tail, unwritten);
}

static void measure_unwritten(const Recording *recording, const Selection *selection,
                              Inquiry *inquiry)
{
    for (size_t i = 0; i < recording->tallies->len; i++) {
        const Tally *tally = &g_array_index(recording->tallies, Tally, i);
        Subject *subject = inquiry->by_function[tally->function->index];
        if (!subject || !tally->timed || !selection_has_thread(selection, tally->thread))
            continue;
        Tail *tail = subject->tail;
        tail->unwritten_calls += tally->timed;
        tail->is_kept |= tally->is_from_history;
        tail->longest_unwritten_ns = MAX(tail->longest_unwritten_ns, tally->sums.max_ns);
        tail->is_of_written_only = !selection_takes_tallies(selection);
        if (!tail->is_of_written_only)
            tally_add_durations(tally, 0, &subject->durations);
    }
}

static bool walk(Inquiry *inquiry, const Selection *selection, CallVisitor visitor, GError **error)
{
    visitor.subjects = inquiry->functions;
    return walk_calls(inquiry->graph->recording, selection, &visitor, inquiry, error);
}

static bool inquire(Recording *recording, const Selection *selection, Inquiry *inquiry,
                    Subject *subjects, size_t count, GError **error)
{
    measure_unwritten(recording, selection, inquiry);
    if (!walk(inquiry, selection, (CallVisitor){.open = measure}, error))
        return false;
    for (size_t i = 0; i < count; i++)
        find_humps(&subjects[i]);
    if (!walk(inquiry, selection, (CallVisitor){.open = number, .close = gather}, error))
        return false;
    g_autoptr(PathFinder) finder = path_finder_new(inquiry->graph);
    bool has_values = false;
    for (Subject *subject = subjects; subject < subjects + count; subject++) {
        Slicer slicer = {inquiry->graph, finder, subject->tail->function, inquiry->with_inlined};
        if (subject->humps && !explain_humps(subject, &slicer, error))
            return false;
        distribution_clear(&subject->durations);
        has_values |= subject->traits && subject->has_values;
        if (subject->times && inquiry->samples)
            subject->samples = sample_study_new(subject->tail, inquiry->with_inlined);
    }
    if (!path_finder_check(finder, error))
        return false;
    if (has_values && !walk(inquiry, selection, (CallVisitor){.open = propose_values}, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (subjects[i].traits)
            trait_study_choose(subjects[i].traits);
    if (!walk(inquiry, selection, (CallVisitor){.open = open_call, .close = close_call}, error) ||
        (inquiry->samples && !event_cursor_check(inquiry->samples, error)))
        return false;
    for (size_t i = 0; i < count; i++)
        conclude(&subjects[i], inquiry->unwritten);
    return true;
}

static void clear_hump(void *data)
{
    Hump *hump = data;
    g_clear_pointer(&hump->parts, g_array_unref);
    g_clear_pointer(&hump->traits, g_array_unref);
    g_clear_pointer(&hump->followed, g_array_unref);
    g_free(hump->correlation);
    g_free(hump->example);
}

static void free_tail(void *data)
{
    Tail *tail = data;
    g_array_unref(tail->humps);
    g_array_unref(tail->causes);
    g_clear_pointer(&tail->slow_stacks, g_ptr_array_unref);
    g_clear_pointer(&tail->followed_typical, g_array_unref);
    g_free(tail->finding);
    g_free(tail->gaps);
    g_free(tail);
}

GPtrArray *tail_explain(WaitGraph *graph, const Selection *selection, const GPtrArray *functions,
                        SlowRule rule, bool with_inlined, GError **error)
{
    Recording *recording = graph->recording;
    bool has_samples = journals_exist(recording, SOURCE_SAMPLES);
    g_autoptr(GPtrArray) journals =
        has_samples ? journals_select(recording, SOURCE_SAMPLES, selection, error) : NULL;
    if (has_samples && !journals)
        return NULL;
    g_autoptr(EventCursor) samples = journals ? event_cursor_new(recording, EVENT_SAMPLE) : NULL;

    Selection plain = *selection;
    plain.functions = NULL;
    plain.group_by = NULL;
    plain.compensates = false;

    g_autoptr(GPtrArray) tails = g_ptr_array_new_with_free_func(free_tail);
    g_autofree Subject *subjects = g_new0(Subject, functions->len);
    g_autofree Subject **by_function = g_new0(Subject *, recording->functions->len);
    g_autoptr(Unwritten) unwritten = unwritten_new_near_kept(recording, selection);
    g_autoptr(CalleeStack) callees = callee_stack_new(unwritten);
    for (size_t i = 0; i < functions->len; i++) {
        Tail *tail = g_new0(Tail, 1);
        tail->function = functions->pdata[i];
        tail->rule = rule;
        tail->causes = tail_new_causes();
        tail->humps = g_array_new(false, false, sizeof(Hump));
        g_array_set_clear_func(tail->humps, clear_hump);
        g_ptr_array_add(tails, tail);
        subjects[i] = (Subject){.tail = tail, .first_ns = UINT64_MAX};
        by_function[tail->function->index] = &subjects[i];
    }
    Inquiry inquiry = {
        by_function, recording->functions->len, callees, unwritten, samples, with_inlined, graph,
        functions};
    bool ok = inquire(recording, &plain, &inquiry, subjects, functions->len, error);
    for (size_t i = 0; i < functions->len; i++) {
        distribution_clear(&subjects[i].durations);
        distribution_clear(&subjects[i].written_slow);
        g_clear_pointer(&subjects[i].humps, hump_study_free);
        g_clear_pointer(&subjects[i].times, time_study_free);
        g_clear_pointer(&subjects[i].traits, trait_study_free);
        g_clear_pointer(&subjects[i].samples, sample_study_free);
    }
    return ok ? g_steal_pointer(&tails) : NULL;
}
