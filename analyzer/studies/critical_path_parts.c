// Resolves a segment of a critical path to the traced calls and the samples of its thread.
#include "analyzer/studies/critical_path_private.h"
#include "analyzer/studies/waits_private.h"

typedef struct {
    const Function *function;
    uint64_t enter_ns, leave_ns;
} SeenCall;

typedef struct {
    const Stack *stack;
    uint64_t time_ns, cpu_ns;
} SeenSample;

typedef struct {
    TreeNode *chain;
    uint64_t enter_ns;
} OpenCall;

// Goes backwards through a segment, as walk.h does and by the same rule.
typedef struct {
    PathFinder *finder;
    const PathSegment *segment;
    uint64_t settled_ns; // all later time has been given to its chain
    size_t samples_left;
} Sweep;

static EventCursor *cursor_for(PathFinder *finder, const Thread *thread)
{
    size_t i = 0;
    while (i + 1 < PATH_READERS && finder->readers[i].thread != thread)
        i++;
    EventCursor *cursor =
        finder->readers[i].cursor
            ?: event_cursor_new(finder->graph->recording, EVENT_CALL | EVENT_SAMPLE);
    memmove(finder->readers + 1, finder->readers, i * sizeof(PathReader));
    finder->readers[0] = (PathReader){thread, cursor};
    return cursor;
}

// They enclose whatever began after them, so they go last, the outermost at the end.
static void add_unfinished(PathFinder *finder, const PathSegment *segment)
{
    const GArray *all = finder->graph->recording->unfinished;
    size_t end = 0;
    for (size_t high = all->len; end < high;) {
        size_t middle = end + (high - end) / 2;
        if (g_array_index(all, Unfinished, middle).thread->index <= segment->thread->index)
            end = middle + 1;
        else
            high = middle;
    }
    while (end-- > 0 && g_array_index(all, Unfinished, end).thread == segment->thread) {
        const Unfinished *open = &g_array_index(all, Unfinished, end);
        SeenCall call = {open->function, open->enter_ns, UINT64_MAX};
        if (open->enter_ns < segment->to_ns)
            g_array_append_val(finder->calls, call);
    }
}

// Where a wait for pages lies is a guess, and the thread may well have run there.
static bool is_shown_by_samples(const PathSegment *segment)
{
    return segment_computes(segment) || (segment->wait && segment->wait->is_for_pages);
}

static void read_events(PathFinder *finder, const PathSegment *segment)
{
    g_array_set_size(finder->calls, 0);
    g_array_set_size(finder->samples, 0);
    EventCursor *cursor = cursor_for(finder, segment->thread);
    event_cursor_seek(cursor, segment->thread, segment->from_ns, segment->to_ns - 1);
    for (const Event *event; (event = event_cursor_next(cursor));) {
        if (event->kind == EVENT_CALL) {
            SeenCall call = {event->object.call.function, event->start_ns, event->end_ns};
            g_array_append_val(finder->calls, call);
        } else if (is_shown_by_samples(segment)) {
            SeenSample sample = {event->stack, event->start_ns, event->object.sample.cpu_ns};
            g_array_append_val(finder->samples, sample);
        }
    }
    add_unfinished(finder, segment);
}

// The chain's part without a stack, which at first has all its time and its samples' sums.
static PathPart *find_part(PathFinder *finder, const TreeNode *chain)
{
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(finder->part_numbers, chain));
    if (!number) {
        g_array_append_val(finder->parts, (PathPart){.calls = chain});
        number = finder->parts->len;
        g_hash_table_insert(finder->part_numbers, (void *)chain, GSIZE_TO_POINTER(number));
    }
    return &g_array_index(finder->parts, PathPart, number - 1);
}

static OpenCall *innermost(const PathFinder *finder)
{
    return &g_array_index(finder->open_calls, OpenCall, finder->open_calls->len - 1);
}

// Gives the time back to `time_ns`, and its samples, to the innermost open call.
static void settle(Sweep *sweep, uint64_t time_ns)
{
    PathFinder *finder = sweep->finder;
    time_ns = MAX(time_ns, sweep->segment->from_ns);
    if (time_ns >= sweep->settled_ns)
        return;
    const TreeNode *chain = innermost(finder)->chain;
    find_part(finder, chain)->ns += sweep->settled_ns - time_ns;
    sweep->settled_ns = time_ns;
    for (; sweep->samples_left; sweep->samples_left--) {
        const SeenSample *sample =
            &g_array_index(finder->samples, SeenSample, sweep->samples_left - 1);
        if (sample->time_ns < time_ns)
            break;
        find_part(finder, chain)->sampled_ns += MAX(sample->cpu_ns, 1);
        PathPart part = {0, chain, sample->stack, 1, MAX(sample->cpu_ns, 1)};
        g_array_append_val(finder->parts, part);
    }
}

static void close_calls(Sweep *sweep, uint64_t enter_ns, uint64_t leave_ns)
{
    GArray *open = sweep->finder->open_calls;
    for (; open->len > 1 && innermost(sweep->finder)->enter_ns >= enter_ns;
         g_array_set_size(open, open->len - 1))
        settle(sweep, MAX(innermost(sweep->finder)->enter_ns, leave_ns));
    settle(sweep, leave_ns);
}

static void sweep_calls(PathFinder *finder, const PathSegment *segment)
{
    Sweep sweep = {finder, segment, segment->to_ns, finder->samples->len};
    g_array_set_size(finder->open_calls, 0);
    g_array_append_val(finder->open_calls, (OpenCall){.chain = finder->chains->root});
    for (size_t i = finder->calls->len; i-- > 0;) {
        const SeenCall *call = &g_array_index(finder->calls, SeenCall, i);
        close_calls(&sweep, call->enter_ns + 1, call->leave_ns);
        OpenCall open = {
            call_tree_descend(finder->chains, innermost(finder)->chain, call->function),
            call->enter_ns};
        g_array_append_val(finder->open_calls, open);
    }
    close_calls(&sweep, 0, 0);
}

// Parts of one chain stand together, the one without a stack first.
static int compare_by_place(const void *left, const void *right)
{
    const PathPart *a = left, *b = right;
    return compare_ns((uintptr_t)a->calls, (uintptr_t)b->calls)
               ?: compare_ns((uintptr_t)a->stack, (uintptr_t)b->stack);
}

static void divide_among_samples(GArray *parts)
{
    g_array_sort(parts, compare_by_place);
    PathPart *all = (PathPart *)parts->data, rest = {0};
    size_t kept = 0;
    for (size_t i = 0; i < parts->len; i++) {
        PathPart part = all[i];
        if (!part.stack && part.sampled_ns) {
            rest = part;
            continue;
        }
        if (part.stack) {
            part.ns = (unsigned __int128)rest.ns * part.sampled_ns / MAX(rest.sampled_ns, 1);
            rest.ns -= part.ns;
            rest.sampled_ns -= part.sampled_ns;
        }
        if (kept && !compare_by_place(&all[kept - 1], &part)) {
            all[kept - 1].ns += part.ns;
            all[kept - 1].samples++;
            all[kept - 1].sampled_ns += part.sampled_ns;
        } else {
            all[kept++] = part;
        }
    }
    g_array_set_size(parts, kept);
}

static int compare_longest_first(const void *left, const void *right)
{
    return compare_ns(((const PathPart *)right)->ns, ((const PathPart *)left)->ns);
}

const GArray *critical_path_resolve(PathFinder *finder, const PathSegment *segment)
{
    g_array_set_size(finder->parts, 0);
    if (segment->from_ns >= segment->to_ns)
        return finder->parts;
    g_hash_table_remove_all(finder->part_numbers);
    read_events(finder, segment);
    sweep_calls(finder, segment);
    if (finder->samples->len)
        divide_among_samples(finder->parts);
    for (size_t i = 0; segment->wait && !segment->wait->is_for_pages && i < finder->parts->len; i++)
        g_array_index(finder->parts, PathPart, i).stack = segment->wait->stack;
    g_array_sort(finder->parts, compare_longest_first);
    return finder->parts;
}

bool path_finder_check(const PathFinder *finder, GError **error)
{
    for (size_t i = 0; i < PATH_READERS; i++)
        if (finder->readers[i].cursor && !event_cursor_check(finder->readers[i].cursor, error))
            return false;
    return true;
}

void path_parts_init(PathFinder *finder)
{
    finder->chains = call_tree_new(WEIGHT_NS);
    finder->parts = g_array_new(false, false, sizeof(PathPart));
    finder->calls = g_array_new(false, false, sizeof(SeenCall));
    finder->samples = g_array_new(false, false, sizeof(SeenSample));
    finder->open_calls = g_array_new(false, false, sizeof(OpenCall));
    finder->part_numbers = g_hash_table_new(NULL, NULL);
}

void path_parts_clear(PathFinder *finder)
{
    for (size_t i = 0; i < PATH_READERS; i++)
        g_clear_pointer(&finder->readers[i].cursor, event_cursor_free);
    call_tree_free(finder->chains);
    GArray *arrays[] = {finder->parts, finder->calls, finder->samples, finder->open_calls};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_hash_table_unref(finder->part_numbers);
}
