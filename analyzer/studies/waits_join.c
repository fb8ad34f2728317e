// Finds the wake that ended each wait, among those of its object. A wake is a whole system call,
// and the kernel does its work at some unknown moment inside. The waker is often preempted there by
// the thread that it woke, so a wake can still overlap that thread's next wait.
#include "analyzer/studies/waits_private.h"

static bool can_end(const Wake *wake, const Wait *wait)
{
    bool is_for_another =
        wait->resource->id.type == OBJECT_SIGNAL && wake->peer && wake->peer != wait->thread->tid;
    return wake->thread != wait->thread && wake->end_ns >= wait->start_ns && !is_for_another;
}

// Of the wakes before the index `limit`.
static Wake *find_last(const Wait *wait, size_t limit, bool must_be_unclaimed)
{
    while (limit-- > 0) {
        Wake *wake = resource_wake_at(wait->resource, limit);
        if (wake->last_end_so_far_ns < wait->start_ns)
            break;
        if (can_end(wake, wait) && (wake->unclaimed || !must_be_unclaimed))
            return wake;
    }
    return NULL;
}

// A futex wakes as many as it says, and the longest waiting first. So the waits take their wakes
// in the opposite order, each the last that is left.
static const Wake *claim_futex_wake(const Wait *wait)
{
    Wake *wake = find_last(wait, resource_count_wakes(wait->resource, wait->ready_ns), true);
    // The measured time on the run queue may include a preemption before the thread blocked.
    if (!wake && wait->ready_ns < wait->end_ns)
        wake = find_last(wait, resource_count_wakes(wait->resource, wait->end_ns), true);
    if (wake)
        wake->unclaimed--;
    return wake;
}

bool wait_outlasts_wake(const Wait *wait, const Wake *wake)
{
    enum { LONGEST_WAKE_UP_NS = 2000000 };
    return (wait->kind == WAITED_SOCKET || wait->kind == WAITED_POLL) &&
           wait->resource->id.type == OBJECT_SOCKET &&
           wake->end_ns + LONGEST_WAKE_UP_NS < wait->ready_ns;
}

// Any data ends a wait for data. Room, or a lock, may take several wakes.
static const Wake *find_wake(const Wait *wait)
{
    const Resource *resource = wait->resource;
    size_t earlier = resource_count_wakes(resource, wait->start_ns);
    size_t until_ready = resource_count_wakes(resource, wait->ready_ns);
    if (!resource->id.for_room && wait->kind != WAITED_LOCK) {
        for (size_t i = earlier; i < until_ready; i++)
            if (can_end(resource_wake_at(resource, i), wait) &&
                !wait_outlasts_wake(wait, resource_wake_at(resource, i)))
                return resource_wake_at(resource, i);
    }
    return find_last(wait, until_ready, false)
               ?: find_last(wait, resource_count_wakes(resource, wait->end_ns), false);
}

// The last thread with this id that had begun by the end of the wait.
static const Thread *find_thread(const WaitGraph *graph, GHashTable *by_tid, const Wait *wait,
                                 uint64_t tid)
{
    const ThreadWaits *found = NULL;
    for (const GSList *each = g_hash_table_lookup(by_tid, GSIZE_TO_POINTER(tid)); each;
         each = each->next) {
        const ThreadWaits *other = each->data;
        if (other->thread->process->run == wait->thread->process->run &&
            other != wait_graph_thread(graph, wait->thread) && other->first_ns <= wait->end_ns &&
            (!found || other->first_ns > found->first_ns))
            found = other;
    }
    return found ? found->thread : NULL;
}

// A thread or a process may end without a system call of its own, and some locks name their holder.
static const Wake *imply_wake(WaitGraph *graph, GHashTable *by_tid, const Wait *wait)
{
    const WaitObject *object = &wait->resource->id;
    bool awaits_end = object->type == OBJECT_THREAD || object->type == OBJECT_PROCESS;
    uint64_t tid = awaits_end ? object->id : object->type == OBJECT_SIGNAL ? 0 : wait->peer;
    const Thread *thread = tid ? find_thread(graph, by_tid, wait, tid) : NULL;
    if (!thread || (awaits_end && wait->flags & (WAIT_TIMED_OUT | WAIT_IS_OPEN | WAIT_INTERRUPTED)))
        return NULL;
    Wake *wake = g_new(Wake, 1);
    *wake = (Wake){thread, wait->ready_ns, .end_ns = wait->ready_ns};
    g_ptr_array_add(graph->implied_wakes, wake);
    return wake;
}

static int compare_wakes(const void *left, const void *right)
{
    return compare_ns(((const Wake *)left)->start_ns, ((const Wake *)right)->start_ns);
}

static int compare_latest_first(const void *left, const void *right)
{
    return compare_ns((*(Wait *const *)right)->start_ns, (*(Wait *const *)left)->start_ns);
}

static void join_resource(WaitGraph *graph, GHashTable *by_tid, const Resource *resource)
{
    g_array_sort(resource->wakes, compare_wakes);
    uint64_t last_ns = 0;
    for (size_t i = 0; i < resource->wakes->len; i++) {
        Wake *wake = resource_wake_at(resource, i);
        wake->last_end_so_far_ns = last_ns = MAX(last_ns, wake->end_ns);
    }
    bool is_futex = resource->id.type == OBJECT_FUTEX || resource->id.type == OBJECT_SHARED_FUTEX;
    if (is_futex)
        g_ptr_array_sort(resource->waits, compare_latest_first);
    for (size_t i = 0; i < resource->waits->len; i++) {
        Wait *wait = resource->waits->pdata[i];
        if (wait->kind == WAITED_CPU)
            continue;
        bool is_interrupted = wait->flags & WAIT_INTERRUPTED && resource->id.type != OBJECT_SIGNAL;
        if (!(wait->flags & (WAIT_TIMED_OUT | WAIT_IS_OPEN)) && !is_interrupted)
            wait->wake = is_futex ? claim_futex_wake(wait) : find_wake(wait);
        if (!wait->wake)
            wait->wake = imply_wake(graph, by_tid, wait);
        if (!wait->wake)
            continue;
        // Unless the kernel measured it, the thread is taken to be ready from the wake on. A write
        // that began before the wait may have blocked, and gave its data at some later time.
        uint64_t woken_ns = wait->wake->start_ns;
        if (wait->flags & WAIT_QUEUED_KNOWN)
            wait->ready_ns = MAX(wait->ready_ns, woken_ns);
        else if (woken_ns >= wait->start_ns)
            wait->ready_ns = woken_ns;
    }
}

static void free_list(G_GNUC_UNUSED void *key, void *list, G_GNUC_UNUSED void *unused)
{
    g_slist_free(list);
}

void waits_join(WaitGraph *graph)
{
    g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < graph->threads->len; i++) {
        ThreadWaits *thread = graph->threads->pdata[i];
        void *tid = GSIZE_TO_POINTER(thread->thread->tid);
        g_hash_table_insert(by_tid, tid, g_slist_prepend(g_hash_table_lookup(by_tid, tid), thread));
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, graph->resources);
    for (void *resource; g_hash_table_iter_next(&each, &resource, NULL);)
        join_resource(graph, by_tid, resource);
    g_hash_table_foreach(by_tid, free_list, NULL);
}
