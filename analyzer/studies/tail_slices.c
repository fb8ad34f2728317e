#include "analyzer/studies/tail_slices.h"

#include "analyzer/studies/tail_chains.h"
#include "analyzer/studies/tail_private.h"

enum { MOST_NEIGHBOURS = 32, MOST_NEIGHBOURED_CALLS = 250 };
// Samples miss some time, such as that of page faults. They stand for at most this much of theirs.
static const double MOST_STRETCH = 2;
// Calls that hold this many times their due of samples were chosen by being sampled. Among many
// samples, a smaller excess is beyond chance too.
static const double SAMPLING_BIAS = 3, BIAS_AMONG_MANY = 2;
enum { MANY_SAMPLES = 30 };

typedef struct {
    const Slicer *slicer;
    Slices *slices;
    GHashTable *by_key;
    bool with_samples;
    double sampled_ns;
} Cutting;

static guint hash_key(const void *key)
{
    uint64_t hash = 0, words[sizeof(SliceKey) / sizeof(uint64_t)];
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
    return hash >> 32;
}

static gboolean are_equal_keys(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof(SliceKey));
}

static void free_slice(void *slice)
{
    g_clear_pointer(&((Slice *)slice)->functions, g_ptr_array_unref);
    g_free(slice);
}

void slices_free(Slices *slices)
{
    g_ptr_array_unref(slices->all);
    g_hash_table_unref(slices->ns_by_function);
    g_free(slices);
}

static Slice *find_slice(Cutting *cutting, const SliceKey *key)
{
    Slice *slice = g_hash_table_lookup(cutting->by_key, key);
    if (!slice) {
        slice = g_new(Slice, 1);
        *slice = (Slice){.key = *key};
        g_hash_table_add(cutting->by_key, slice);
        g_ptr_array_add(cutting->slices->all, slice);
    }
    return slice;
}

static SliceWait describe_wait(WaitGraph *graph, const Wait *wait, bool is_queued)
{
    Wait queued = {.kind = WAITED_CPU, .is_throttled = wait->is_throttled};
    wait = is_queued ? &queued : wait;
    return (SliceWait){wait_object_name(graph, wait), wait->kind};
}

static SliceKey describe_segment(WaitGraph *graph, const PathSegment *segment)
{
    SliceKey key = {.caller = segment->thread,
                    .thread = segment->thread,
                    .is_unrecorded = segment->state == SEGMENT_UNKNOWN};
    // Where a wait for pages lies is a guess, so it counts as the time of the code that ran there.
    if (segment->wait && !segment->wait->is_for_pages)
        key.end = describe_wait(graph, segment->wait, segment->state == SEGMENT_RUNNABLE);
    const Wake *wake =
        segment->wait && segment->state == SEGMENT_BLOCKED ? segment->wait->wake : NULL;
    if (wake && segment->from_ns >= wake->end_ns && wait_outlasts_wake(segment->wait, wake))
        key.end.object = "data that was sent but is held back or on its way";
    const PathLink *link = segment->via;
    if (!link)
        return key;
    key.let_go = wake_function(graph, link->wake);
    if (link->outer)
        key.last = describe_wait(graph, link->wait, !link->wake);
    while (link->outer)
        link = link->outer;
    key.first = describe_wait(graph, link->wait, !link->wake);
    key.first_stack = link->wake ? link->wait->stack : NULL;
    key.caller = link->wait->thread;
    return key;
}

// The first that ends after this time.
static size_t find_stretch(const ThreadWaits *waits, uint64_t time_ns)
{
    size_t first = 0;
    for (size_t high = waits->stretches->len; first < high;) {
        size_t middle = first + (high - first) / 2;
        if (g_array_index(waits->stretches, RunRecord, middle).end_ns <= time_ns)
            first = middle + 1;
        else
            high = middle;
    }
    return first;
}

// The most of a call's time that can have gone to pages from disk. That is known only for the whole
// of each stretch.
static double bound_paging(const WaitGraph *graph, const CallSpan *span)
{
    // With a fast disk, most of such a fault is the kernel's computing.
    const uint64_t LONGEST_FAULT_WORK_NS = 100000;
    const ThreadWaits *waits = wait_graph_thread(graph, span->thread);
    uint64_t ns = 0;
    for (size_t i = waits ? find_stretch(waits, span->enter_ns) : 0;
         waits && i < waits->stretches->len; i++) {
        const RunRecord *run = &g_array_index(waits->stretches, RunRecord, i);
        if (run->start_ns >= span->leave_ns)
            break;
        ns += run->major_faults * LONGEST_FAULT_WORK_NS;
        for (size_t j = thread_waits_find(waits, run->start_ns);
             run->major_faults && j < waits->waits->len; j++) {
            const Wait *wait = thread_wait_at(waits, j);
            if (wait->start_ns >= run->end_ns)
                break;
            ns += wait->is_for_pages ? wait_duration_ns(wait) : 0;
        }
    }
    return MIN(ns, span->leave_ns - span->enter_ns);
}

// The kernel counts faults by the stretch, so they are taken to be even within one.
static double count_faults(const WaitGraph *graph, const PathSegment *segment)
{
    const ThreadWaits *waits = wait_graph_thread(graph, segment->thread);
    if (!waits || !segment_computes(segment))
        return 0;
    const RunRecord *runs = (const RunRecord *)waits->stretches->data;
    size_t first = find_stretch(waits, segment->from_ns);
    double faults = 0;
    for (size_t i = first; i < waits->stretches->len && runs[i].start_ns < segment->to_ns; i++) {
        double ns = MIN(runs[i].end_ns, segment->to_ns) - MAX(runs[i].start_ns, segment->from_ns);
        faults += runs[i].minor_faults * MIN(ns / MAX(runs[i].running_ns, 1), 1);
    }
    return faults;
}

// Until the samples are pooled, all running time is in the slice without a stack.
static void add_segment(Cutting *cutting, const PathSegment *segment, SliceKey key)
{
    double ns = segment->to_ns - segment->from_ns;
    // Where a thread lost its CPU, or was stopped, says nothing of why.
    if (key.is_unrecorded || key.end.kind == WAITED_CPU ||
        (key.end.object && segment->wait->is_placed)) {
        find_slice(cutting, &key)->ns += ns;
        return;
    }
    double faults = count_faults(cutting->slicer->graph, segment);
    const GArray *parts = critical_path_resolve(cutting->slicer->finder, segment);
    for (size_t i = 0; i < parts->len; i++) {
        const PathPart *part = &g_array_index(parts, PathPart, i);
        key.calls = part->calls;
        key.stack = part->samples ? NULL : part->stack;
        Slice *slice = find_slice(cutting, &key);
        slice->ns += part->ns;
        slice->faults += faults * part->ns / ns;
        slice->segments++;
        if (!part->samples || !cutting->with_samples)
            continue;
        slice->sampled_ns += part->sampled_ns;
        key.stack = part->stack;
        slice = find_slice(cutting, &key);
        slice->sampled_ns += part->sampled_ns;
        slice->samples += part->samples;
        cutting->sampled_ns += part->sampled_ns;
        cutting->slices->samples += part->samples;
    }
}

// Most short calls have no sample. So the time of a chain of traced calls is divided among its
// samples over all the calls, and not call by call.
static void pool_samples(Cutting *cutting)
{
    const GPtrArray *all = cutting->slices->all;
    for (size_t i = 0; i < all->len; i++) {
        Slice *slice = all->pdata[i];
        if (!slice->samples)
            continue;
        SliceKey key = slice->key;
        key.stack = NULL;
        Slice *rest = find_slice(cutting, &key);
        slice->ns = slice->sampled_ns * MIN(rest->ns / rest->sampled_ns, MOST_STRETCH);
        slice->faults = rest->ns > 0 ? rest->faults * slice->ns / rest->ns : 0;
        if (!rest->guide || slice->samples > rest->guide->samples)
            rest->guide = slice;
        rest->ns -= slice->ns;
        rest->faults -= slice->faults;
        rest->sampled_ns -= slice->sampled_ns;
    }
}

static Cutting begin_cutting(const Slicer *slicer, bool with_samples)
{
    Slices *slices = g_new0(Slices, 1);
    slices->all = g_ptr_array_new_with_free_func(free_slice);
    return (Cutting){slicer, slices, g_hash_table_new(hash_key, are_equal_keys),
                     .with_samples = with_samples};
}

static void add_to_functions(GHashTable *totals, const Slice *slice)
{
    for (size_t i = 0; i < slice->functions->len; i++) {
        double *ns = g_hash_table_lookup(totals, slice->functions->pdata[i]);
        if (!ns)
            g_hash_table_insert(totals, slice->functions->pdata[i], ns = g_new0(double, 1));
        *ns += slice->ns;
    }
}

static Slices *end_cutting(Cutting *cutting)
{
    Slices *slices = cutting->slices;
    if (!slices->is_due_to_samples)
        pool_samples(cutting);
    g_hash_table_unref(cutting->by_key);
    slices->ns_by_function = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < slices->all->len; i++) {
        Slice *slice = slices->all->pdata[i];
        chain_name_slice(cutting->slicer, slice, slice->guide ? slice->guide->key.stack : NULL);
        add_to_functions(slices->ns_by_function, slice);
    }
    return slices;
}

static void add_path(Cutting *cutting, const Thread *thread, const SpanStretch *stretch)
{
    const Slicer *slicer = cutting->slicer;
    const GArray *path =
        critical_path_find(slicer->finder, thread, stretch->from_ns, stretch->to_ns);
    for (size_t i = 0; i < path->len; i++) {
        const PathSegment *segment = &g_array_index(path, PathSegment, i);
        SliceKey key = describe_segment(slicer->graph, segment);
        key.use = stretch->use;
        add_segment(cutting, segment, key);
    }
}

// A span shares its thread with others, so its path is found stretch by stretch.
static void add_span(Cutting *cutting, EventCursor *cursor, const CallSpan *span)
{
    g_autoptr(GArray) stretches = g_array_new(false, false, sizeof(SpanStretch));
    PairedSpan paired = {span->rule, span->key, span->enter_ns, .leave_ns = span->leave_ns};
    span_parts_divide(cutting->slicer->graph->recording->spans, cursor, span->thread, &paired,
                      stretches);
    for (size_t i = 0; i < stretches->len; i++)
        add_path(cutting, span->thread, &g_array_index(stretches, SpanStretch, i));
}

Slices *slices_of_paths(const Slicer *slicer, const GArray *spans)
{
    g_autoptr(EventCursor) cursor =
        slicer->function->span_rule
            ? event_cursor_new(slicer->graph->recording, EVENT_CALL | EVENT_WAIT)
            : NULL;
    Cutting cutting = begin_cutting(slicer, true);
    Slices *slices = cutting.slices;
    for (; slices->calls < spans->len; slices->calls++) {
        const CallSpan *span = &g_array_index(spans, CallSpan, slices->calls);
        if (cursor)
            add_span(&cutting, cursor, span);
        else
            add_path(&cutting, span->thread,
                     &(SpanStretch){SPAN_USE_UNKNOWN, span->enter_ns, span->leave_ns});
        slices->ns += span->leave_ns - span->enter_ns;
        slices->paging_ns += bound_paging(slicer->graph, span);
    }
    double bias = slices->samples >= MANY_SAMPLES ? BIAS_AMONG_MANY : SAMPLING_BIAS;
    slices->is_due_to_samples = cutting.sampled_ns > bias * slices->ns;
    return end_cutting(&cutting);
}

static void add_neighbour(Cutting *cutting, const Thread *thread, const CallSpan *span,
                          SegmentState state)
{
    const GArray *path =
        critical_path_find(cutting->slicer->finder, thread, span->enter_ns, span->leave_ns);
    for (size_t i = 0; i < path->len; i++) {
        const PathSegment *segment = &g_array_index(path, PathSegment, i);
        const Wait *wait = segment->wait;
        if (segment->via || segment->state != state ||
            (wait && wait->kind != WAITED_SLEEP && wait->kind != WAITED_FILE))
            continue;
        SliceKey key = {.caller = span->thread, .thread = thread};
        if (wait)
            key.end = describe_wait(cutting->slicer->graph, wait, false);
        add_segment(cutting, segment, key);
    }
}

// Those that were busy the longest.
static int compare_neighbours(const void *left, const void *right)
{
    const Thread *a = *(const Thread *const *)left, *b = *(const Thread *const *)right;
    return (a->written_calls < b->written_calls) - (a->written_calls > b->written_calls);
}

Slices *slices_of_neighbours(const Slicer *slicer, const GArray *spans, SegmentState state,
                             bool with_samples)
{
    Cutting cutting = begin_cutting(slicer, with_samples);
    const GPtrArray *all = slicer->graph->recording->threads;
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    g_ptr_array_extend(threads, (GPtrArray *)all, NULL, NULL);
    g_ptr_array_sort(threads, compare_neighbours);
    g_ptr_array_set_size(threads, MIN(threads->len, MOST_NEIGHBOURS));
    size_t step = spans->len / MOST_NEIGHBOURED_CALLS + 1;
    for (size_t i = 0; i < spans->len; i += step) {
        const CallSpan *span = &g_array_index(spans, CallSpan, i);
        cutting.slices->calls++;
        cutting.slices->ns += span->leave_ns - span->enter_ns;
    }
    for (size_t t = 0; t < threads->len; t++)
        for (size_t i = 0; i < spans->len; i += step) {
            const Thread *thread = threads->pdata[t];
            const CallSpan *span = &g_array_index(spans, CallSpan, i);
            if (thread != span->thread && thread->process->run == span->thread->process->run)
                add_neighbour(&cutting, thread, span, state);
        }
    return end_cutting(&cutting);
}
