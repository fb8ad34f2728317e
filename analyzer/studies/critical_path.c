#include "analyzer/studies/critical_path_private.h"
#include "analyzer/studies/waits_private.h"

enum {
    DEEPEST_CHAIN = 256,
    // Turns on a CPU are not placed well enough to say who had it for less.
    SHORTEST_RIVALRY_NS = 100000,
    // A thread has done more than try again if the time between two waits exceeds both this and
    // such a part of the first.
    LONGEST_RETRY_NS = 2000000,
    RETRY_DIVISOR = 8,
    MOST_RETRIES = 1000,
};

static void follow_thread(PathFinder *finder, const Thread *thread, uint64_t from_ns,
                          uint64_t to_ns, const PathLink *via);

static void add_segment(PathFinder *finder, PathSegment segment)
{
    if (segment.from_ns >= segment.to_ns)
        return;
    GArray *all = finder->segments;
    PathSegment *last = all->len ? &g_array_index(all, PathSegment, all->len - 1) : NULL;
    if (last && last->thread == segment.thread && last->state == segment.state &&
        last->wait == segment.wait && last->via == segment.via)
        last->to_ns = segment.to_ns;
    else
        g_array_append_val(all, segment);
}

static const PathLink *add_link(PathFinder *finder, const Wait *wait, const Wake *wake,
                                const PathLink *outer)
{
    PathLink *link = g_new(PathLink, 1);
    *link = (PathLink){wait, wake, outer, outer ? outer->depth + 1 : 1};
    g_ptr_array_add(finder->links, link);
    return link;
}

// The threads on the way here are waiting, so they cannot be what this one waits for.
static bool can_go_to(const Thread *thread, const Wait *wait, const PathLink *via)
{
    if (thread == wait->thread || (via && via->depth >= DEEPEST_CHAIN))
        return false;
    while (via && via->wait->thread != thread)
        via = via->outer;
    return !via;
}

static size_t find_turn(const GArray *turns, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = turns->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (g_array_index(turns, Turn, middle).last_end_so_far_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// How much of the wait's time the other thread had. Its turn may be long, and it ran for only a
// share of that; but it can have run only while the waiting thread did not.
static double share_of_turn(const PathFinder *finder, const Wait *wait, const Turn *turn)
{
    enum { NEAR_NS = 20000000 };
    uint64_t from_ns = MAX(turn->from_ns, less_ns(wait->ready_ns, NEAR_NS));
    uint64_t to_ns = MIN(turn->to_ns, MAX(wait->end_ns + NEAR_NS, wait->end_ns)), free_ns = 0;
    const ThreadWaits *own = wait_graph_thread(finder->graph, wait->thread);
    for (size_t i = thread_waits_find(own, from_ns);
         i < own->waits->len && thread_wait_at(own, i)->start_ns < to_ns; i++)
        free_ns += MIN(thread_wait_at(own, i)->end_ns, to_ns) -
                   MAX(thread_wait_at(own, i)->start_ns, from_ns);
    return MIN(turn->running_share * (to_ns - from_ns) / MAX(free_ns, 1), 1);
}

static void follow_run_queue(PathFinder *finder, PathSegment rest)
{
    const Wait *wait = rest.wait;
    bool has_rivals = rest.from_ns < rest.to_ns && !wait->is_throttled &&
                      wait->end_ns - wait->ready_ns >= SHORTEST_RIVALRY_NS;
    const GArray *turns = has_rivals ? waits_list_turns(finder->graph, wait) : NULL;
    const PathLink *link = NULL;
    const uint64_t first_ns = rest.from_ns;
    for (size_t i = turns ? find_turn(turns, rest.from_ns) : 0; turns && i < turns->len; i++) {
        const Turn *turn = &g_array_index(turns, Turn, i);
        if (turn->from_ns >= rest.to_ns)
            break;
        uint64_t from_ns = MAX(turn->from_ns, rest.from_ns), to_ns = MIN(turn->to_ns, rest.to_ns);
        if (from_ns >= to_ns || !can_go_to(turn->thread, wait, rest.via))
            continue;
        uint64_t whole_ns = to_ns - MAX(turn->from_ns, first_ns);
        to_ns = MIN(to_ns, from_ns + (uint64_t)(whole_ns * share_of_turn(finder, wait, turn)));
        PathSegment before = rest;
        before.to_ns = from_ns;
        add_segment(finder, before);
        link = link ?: add_link(finder, wait, NULL, rest.via);
        add_segment(finder,
                    (PathSegment){turn->thread, from_ns, to_ns, SEGMENT_RUNNING, NULL, link});
        rest.from_ns = to_ns;
    }
    add_segment(finder, rest);
}

// Gives the blocked time up to `until_ns` to the thread of `wake`.
static void follow_wake(PathFinder *finder, PathSegment *rest, const Wake *wake, uint64_t until_ns)
{
    until_ns = MIN(until_ns, rest->to_ns);
    if (until_ns <= rest->from_ns || !can_go_to(wake->thread, rest->wait, rest->via))
        return;
    follow_thread(finder, wake->thread, rest->from_ns, until_ns,
                  add_link(finder, rest->wait, wake, rest->via));
    rest->from_ns = until_ns;
}

// A timer may break one wait into several, as when PostgreSQL looks for deadlocks, or Python asks
// for its global lock. After a timeout on a socket, though, a request may have been sent again.
static bool may_be_retried(const Wait *wait)
{
    bool is_futex = wait->kind == WAITED_CONDITION || wait->kind == WAITED_FUTEX;
    return wait->stack && (wait->kind == WAITED_LOCK || (is_futex && wait->flags & WAIT_TIMED_OUT));
}

// The thread that ends the last of such waits has held it up throughout. Returns its wake, or NULL.
static const Wake *find_wake_of_retry(const PathFinder *finder, const Wait *wait)
{
    const ThreadWaits *own = wait_graph_thread(finder->graph, wait->thread);
    size_t first = thread_waits_find(own, wait->end_ns);
    uint64_t pause_ns = MAX(LONGEST_RETRY_NS, wait_duration_ns(wait) / RETRY_DIVISOR);
    uint64_t limit_ns = wait->end_ns + pause_ns;
    for (size_t i = first; i < MIN(own->waits->len, first + MOST_RETRIES); i++) {
        const Wait *next = thread_wait_at(own, i);
        if (next == wait)
            continue;
        if (next->start_ns > limit_ns ||
            (next->stack != wait->stack && next->kind != WAITED_LOCK && next->kind != WAITED_CPU))
            break;
        if (next->kind == WAITED_CPU)
            limit_ns += wait_duration_ns(next);
        else if (next->stack == wait->stack && next->wake)
            return next->wake;
        else if (next->stack == wait->stack)
            limit_ns = next->end_ns + pause_ns;
    }
    return NULL;
}

// Every wake of a lock is a holder letting go, also if it woke another waiter. So the wakes during
// a wait divide it among the holders.
static void follow_blocked(PathFinder *finder, PathSegment rest)
{
    const Wait *wait = rest.wait;
    const Resource *resource = wait->resource;
    bool has_holders = wait->kind == WAITED_LOCK && resource && resource->id.type != OBJECT_SIGNAL;
    for (size_t i = has_holders ? resource_count_wakes(resource, rest.from_ns) : 0;
         has_holders && i < resource->wakes->len && rest.from_ns < rest.to_ns; i++) {
        const Wake *wake = resource_wake_at(resource, i);
        if (wake == wait->wake || wake->start_ns > wait->ready_ns)
            break;
        follow_wake(finder, &rest, wake, wake->start_ns);
    }
    if (wait->wake) {
        // Once the waker's system call has returned, the wake-up is on its way through the kernel.
        follow_wake(finder, &rest, wait->wake, wait->wake->end_ns);
        if (rest.from_ns >= wait->wake->end_ns && !wait_outlasts_wake(wait, wait->wake))
            rest.state = SEGMENT_RUNNABLE;
    } else if (may_be_retried(wait) && rest.from_ns < rest.to_ns) {
        const Wake *wake = find_wake_of_retry(finder, wait);
        // A timeout after which the thread finished its part was no try, but the period of a loop.
        uint64_t done_ns = rest.via ? rest.via->wake->end_ns : finder->to_ns;
        if (wake && (wait->kind == WAITED_LOCK || wake->start_ns <= done_ns))
            follow_wake(finder, &rest, wake, rest.to_ns);
    }
    add_segment(finder, rest);
}

static void follow_thread(PathFinder *finder, const Thread *thread, uint64_t from_ns,
                          uint64_t to_ns, const PathLink *via)
{
    const ThreadWaits *known = wait_graph_thread(finder->graph, thread);
    if (via && known && from_ns < known->first_ns) {
        uint64_t first_ns = MIN(known->first_ns, to_ns);
        add_segment(finder, (PathSegment){thread, from_ns, first_ns, SEGMENT_UNKNOWN, NULL, via});
        from_ns = first_ns;
    }
    for (size_t i = known ? thread_waits_find(known, from_ns) : 0; known && i < known->waits->len;
         i++) {
        const Wait *wait = thread_wait_at(known, i);
        if (wait->start_ns >= to_ns)
            break;
        uint64_t start_ns = wait->kind == WAITED_CPU ? wait->ready_ns : wait->start_ns;
        // What a system call on a file computed is taken to have come before it blocked.
        uint64_t blocked_ns =
            MIN(start_ns + (wait->kind == WAITED_FILE ? wait->running_ns : 0), wait->ready_ns);
        start_ns = CLAMP(start_ns, from_ns, to_ns);
        blocked_ns = CLAMP(blocked_ns, from_ns, to_ns);
        uint64_t ready_ns = CLAMP(wait->ready_ns, from_ns, to_ns),
                 end_ns = MIN(wait->end_ns, to_ns);
        add_segment(finder, (PathSegment){thread, from_ns, start_ns, SEGMENT_RUNNING, NULL, via});
        add_segment(finder,
                    (PathSegment){thread, start_ns, blocked_ns, SEGMENT_RUNNING, wait, via});
        follow_blocked(finder,
                       (PathSegment){thread, blocked_ns, ready_ns, SEGMENT_BLOCKED, wait, via});
        follow_run_queue(finder,
                         (PathSegment){thread, ready_ns, end_ns, SEGMENT_RUNNABLE, wait, via});
        from_ns = end_ns;
    }
    add_segment(finder, (PathSegment){thread, from_ns, to_ns, SEGMENT_RUNNING, NULL, via});
}

const GArray *critical_path_find(PathFinder *finder, const Thread *thread, uint64_t from_ns,
                                 uint64_t to_ns)
{
    finder->to_ns = to_ns;
    g_array_set_size(finder->segments, 0);
    g_ptr_array_set_size(finder->links, 0);
    if (from_ns < to_ns)
        follow_thread(finder, thread, from_ns, to_ns, NULL);
    return finder->segments;
}

PathFinder *path_finder_new(WaitGraph *graph)
{
    PathFinder *finder = g_new0(PathFinder, 1);
    finder->graph = graph;
    finder->segments = g_array_new(false, false, sizeof(PathSegment));
    finder->links = g_ptr_array_new_with_free_func(g_free);
    path_parts_init(finder);
    return finder;
}

void path_finder_free(PathFinder *finder)
{
    path_parts_clear(finder);
    g_array_unref(finder->segments);
    g_ptr_array_unref(finder->links);
    g_free(finder);
}
