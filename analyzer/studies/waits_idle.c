// A thread waits for work in its outermost loop, and for all else further in. So its waits are
// judged by *site*: the stack at which they happen.
#include "analyzer/studies/waits_idle.h"

#include "analyzer/studies/waits_private.h"

enum {
    // An event loop has a few frames of its own, and its thread may have waited before it began.
    POLL_FRAMES = 4,
    TRIED_WAITS = 16, // at each site, to see if they are for answers
};

typedef struct {
    size_t depth;
    uint64_t total_ns, last_end_ns;
    unsigned tried, answers;
} Site;

static bool may_be_for_lock(WaitGraph *graph, const Wait *wait)
{
    return wait->kind == WAITED_LOCK ||
           (wait->kind == WAITED_FUTEX && wait->stack &&
            wait_stacks_is_openmp_construct(graph->stacks, wait->stack));
}

static bool may_be_idle(WaitGraph *graph, const Wait *wait)
{
    return wait->stack && !wait_is_bare(wait) && !may_be_for_lock(graph, wait) &&
           wait->kind != WAITED_FILE && wait->kind != WAITED_CPU &&
           !(wait->resource && wait->resource->id.for_room) &&
           wait_stacks_use(graph->stacks, wait->stack) != USE_RESULT;
}

// An event loop sends its replies and then polls many descriptors, but expects no answer.
static bool may_be_for_answer(const Wait *wait)
{
    if (wait->kind == WAITED_POLL)
        return wait->flags & WAIT_POLLS_ONE && wait->resource;
    return wait->wake || wait->kind == WAITED_SOCKET || wait->kind == WAITED_PIPE;
}

// When this thread last woke the one that ended its wait; 0 if that is not known.
static uint64_t find_waking(WaitGraph *graph, const Wait *wait)
{
    enum { MOST_WAITS_SINCE = 4 };
    const ThreadWaits *other = wait_graph_thread(graph, wait->wake->thread);
    size_t next = MIN(thread_waits_find(other, wait->start_ns) + 1, other->waits->len);
    for (size_t i = next; i-- > less_ns(next, MOST_WAITS_SINCE);) {
        const Wake *wake = thread_wait_at(other, i)->wake;
        if (wake && wake->thread == wait->thread && wake->start_ns < wait->start_ns)
            return wake->start_ns;
    }
    return 0;
}

// A peer that is not recorded shows no wake. But a traced call that sends, just before the wait,
// tells as much. Returns its time, or 0.
static uint64_t find_sending(EventCursor *calls, const Wait *wait)
{
    static const char *const SENDERS[] = {"write", "writev", "send", "sendto", "sendmsg", NULL};
    enum { JUST_BEFORE_NS = 1000000 };
    uint64_t sent_ns = 0;
    event_cursor_seek(calls, wait->thread, less_ns(wait->start_ns, JUST_BEFORE_NS), wait->start_ns);
    for (const Event *call; (call = event_cursor_next(calls)) && call->end_ns <= wait->start_ns;)
        if (g_strv_contains(SENDERS, call->object.call.function->name))
            sent_ns = call->start_ns;
    return sent_ns;
}

// When this thread asked for what it waits for; 0 if it is not known to have.
static uint64_t find_question(WaitGraph *graph, EventCursor *calls, const Wait *wait,
                              const Site *site)
{
    if (!wait->wake)
        return find_sending(calls, wait);
    // Starting a thread or a process is a question too, but `main` does that once and then rests.
    if (wait->kind == WAITED_CHILD)
        return site->last_end_ns ? wait_graph_thread(graph, wait->wake->thread)->first_ns : 0;
    return find_waking(graph, wait);
}

// Whether one traced call asked, and then waited at this site for the first time. A server's call
// has the two the other way round.
static bool awaits_answer(EventCursor *calls, const Wait *wait, const Site *site, uint64_t asked_ns)
{
    event_cursor_seek(calls, wait->thread, wait->end_ns, wait->end_ns);
    for (const Event *call; (call = event_cursor_next(calls));)
        if (call->start_ns <= asked_ns)
            return call->start_ns >= site->last_end_ns;
    return false;
}

static void try_wait(WaitGraph *graph, EventCursor *calls, const Wait *wait, Site *site)
{
    uint64_t asked_ns = find_question(graph, calls, wait, site);
    // A worker that was still awake needed no new wake, so that wait tells neither way.
    if (asked_ns <= site->last_end_ns && wait->kind == WAITED_CONDITION && wait->wake)
        return;
    site->tried++;
    site->answers += asked_ns && awaits_answer(calls, wait, site, asked_ns);
}

static bool is_resting_place(const Site *site, const Wait *wait, size_t least_depth,
                             uint64_t life_ns)
{
    if (site->answers > site->tried / 4)
        return false;
    if (wait->kind == WAITED_POLL && site->depth <= least_depth + POLL_FRAMES)
        return true;
    return site->total_ns >= (site->depth == least_depth ? life_ns / 10 : life_ns / 2);
}

// Without a stack, the last wait is judged by the thread's earlier ones for the same thing. A
// condition variable has two futexes, side by side.
static bool rests_as_before(const ThreadWaits *thread, const Wait *last)
{
    for (size_t i = thread->waits->len; i-- > 0;) {
        const Wait *wait = thread_wait_at(thread, i);
        bool is_same = last->address    ? wait->address - last->address + 4 <= 8
                       : last->resource ? wait->resource == last->resource
                                        : wait->kind == last->kind;
        if (is_same && wait != last)
            return wait->is_idle;
    }
    return last->kind == WAITED_POLL || last->kind == WAITED_SLEEP;
}

static void judge_thread(WaitGraph *graph, EventCursor *calls, const ThreadWaits *thread)
{
    g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    size_t least_depth = SIZE_MAX - POLL_FRAMES;
    uint64_t last_ns = thread->thread->end_ns;
    for (size_t i = 0; i < thread->waits->len; i++) {
        const Wait *wait = thread_wait_at(thread, i);
        last_ns = MAX(last_ns, wait_is_bare(wait) ? wait->start_ns : wait->end_ns);
        if (!may_be_idle(graph, wait))
            continue;
        Site *site = g_hash_table_lookup(sites, wait->stack);
        if (!site) {
            g_hash_table_insert(sites, (void *)wait->stack, site = g_new0(Site, 1));
            site->depth = wait_stacks_own_frame(graph->stacks, wait->stack)->depth;
            least_depth = MIN(least_depth, site->depth);
        }
        if (may_be_for_answer(wait) && site->tried < TRIED_WAITS)
            try_wait(graph, calls, wait, site);
        site->total_ns += wait_duration_ns(wait);
        site->last_end_ns = wait->end_ns;
    }
    if (thread->stretches->len)
        last_ns =
            MAX(last_ns,
                g_array_index(thread->stretches, RunRecord, thread->stretches->len - 1).end_ns);
    for (size_t i = 0; i < thread->waits->len; i++) {
        Wait *wait = thread_wait_at(thread, i);
        wait->is_idle = may_be_idle(graph, wait) &&
                        is_resting_place(g_hash_table_lookup(sites, wait->stack), wait, least_depth,
                                         less_ns(last_ns, thread->first_ns));
        if (wait_is_bare(wait))
            wait->is_idle = rests_as_before(thread, wait);
    }
}

// Whoever waits while another thread needs their lock is not idle.
static void mark_holder(WaitGraph *graph, const Wait *wait)
{
    const ThreadWaits *holder = wait_graph_thread(graph, wait->wake->thread);
    size_t earlier = resource_count_wakes(wait->resource, less_ns(wait->wake->start_ns, 1));
    uint64_t from_ns =
        MAX(wait->start_ns, earlier ? resource_wake_at(wait->resource, earlier - 1)->start_ns : 0);
    for (size_t i = thread_waits_find(holder, from_ns); i < holder->waits->len; i++) {
        Wait *own = thread_wait_at(holder, i);
        if (own->start_ns >= wait->wake->start_ns)
            break;
        // One that was woken just before it took the lock hardly overlaps.
        if (less_ns(own->ready_ns, MAX(from_ns, own->start_ns)) >= wait_duration_ns(own) / 10)
            own->is_idle = false;
    }
}

bool waits_find_idle(WaitGraph *graph, GError **error)
{
    if (graph->knows_idle)
        return true;
    g_autoptr(EventCursor) calls = event_cursor_new(graph->recording, EVENT_CALL);
    for (size_t i = 0; i < graph->threads->len; i++)
        judge_thread(graph, calls, graph->threads->pdata[i]);
    for (size_t i = 0; i < graph->threads->len; i++) {
        const ThreadWaits *thread = graph->threads->pdata[i];
        for (size_t j = 0; j < thread->waits->len; j++)
            if (thread_wait_at(thread, j)->wake &&
                may_be_for_lock(graph, thread_wait_at(thread, j)))
                mark_holder(graph, thread_wait_at(thread, j));
    }
    return graph->knows_idle = event_cursor_check(calls, error);
}
