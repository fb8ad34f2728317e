// A thread cannot see itself being preempted. It learns only how long it was on the run queue in a
// stretch of time. An old stretch is ended at the first chance, so a long preemption mostly lies
// near its end, and that is where it is placed: in the last *gaps* between the stretch's waits.
#include "analyzer/model/kept.h"
#include "analyzer/studies/waits_private.h"

// Less than this beyond a stretch's usual time on the run queue may be spread over all its waits.
enum { LEAST_DELAY_NS = 500000 };

typedef struct {
    uint64_t from_ns, to_ns;
    uint32_t cpu; // at its start
} Gap;

// Lists the stretch's gaps. Returns the index of its first wait.
static size_t list_gaps(const ThreadWaits *thread, const RunRecord *stretch, GArray *gaps)
{
    g_array_set_size(gaps, 0);
    Gap gap = {stretch->start_ns, .cpu = stretch->first_cpu ?: stretch->cpu};
    size_t first = thread_waits_find(thread, stretch->start_ns);
    for (size_t i = first; gap.from_ns < stretch->end_ns; i++) {
        const Wait *wait = i < thread->waits->len ? thread_wait_at(thread, i) : NULL;
        if (wait && wait->is_placed && wait->start_ns < stretch->end_ns)
            continue;
        gap.to_ns = MIN(wait ? wait->start_ns : UINT64_MAX, stretch->end_ns);
        if (gap.from_ns < gap.to_ns)
            g_array_append_val(gaps, gap);
        if (!wait)
            break;
        gap = (Gap){wait->end_ns, .cpu = wait->cpu ?: gap.cpu};
    }
    return first;
}

// With `kept`, only the parts of which it has every wait count.
static uint64_t sum_gaps(const GArray *gaps, const Kept *kept)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < gaps->len; i++) {
        const Gap *gap = &g_array_index(gaps, Gap, i);
        ns += kept ? intervals_measure(kept->complete, gap->from_ns, gap->to_ns)
                   : gap->to_ns - gap->from_ns;
    }
    return ns;
}

// Takes the time from the gaps: from the last that holds it all, or else from several.
static void place(GArray *gaps, uint64_t ns, Wait wait, GArray *placed)
{
    Gap *all = (Gap *)gaps->data;
    size_t fitting = gaps->len;
    while (fitting && all[fitting - 1].to_ns - all[fitting - 1].from_ns < ns)
        fitting--;
    for (size_t i = fitting ?: gaps->len; ns && i-- > 0;) {
        uint64_t taken_ns = MIN(ns, all[i].to_ns - all[i].from_ns);
        wait.end_ns = all[i].to_ns;
        wait.start_ns = all[i].to_ns -= taken_ns;
        wait.ready_ns = wait.kind == WAITED_CPU ? wait.start_ns : wait.end_ns;
        wait.cpu = all[i].cpu;
        ns -= taken_ns;
        if (taken_ns)
            g_array_append_val(placed, wait);
    }
}

static bool is_unmeasured(const Wait *wait)
{
    return !(wait->flags & WAIT_QUEUED_KNOWN);
}

// A wait that was not measured is ready from its wake on, or later if the kernel counts less.
// Returns what is left of the stretch's time on the run queue.
static uint64_t settle_seen_wake_ups(const ThreadWaits *thread, const RunRecord *stretch,
                                     size_t first, size_t end)
{
    uint64_t since_wakes_ns = 0;
    for (size_t i = first; i < end; i++) {
        const Wait *wait = thread_wait_at(thread, i);
        since_wakes_ns += is_unmeasured(wait) ? wait->end_ns - wait->ready_ns : 0;
    }
    if (since_wakes_ns <= stretch->queued_ns ||
        thread->thread->process->waits.lacks & WAITS_LACK_RUN_QUEUE)
        return less_ns(stretch->queued_ns, since_wakes_ns);
    double part = (double)stretch->queued_ns / since_wakes_ns;
    for (size_t i = first; i < end; i++) {
        Wait *wait = thread_wait_at(thread, i);
        if (is_unmeasured(wait) && wait->kind != WAITED_CPU)
            wait->ready_ns = wait->end_ns - (uint64_t)(part * (wait->end_ns - wait->ready_ns));
    }
    return 0;
}

static bool lacks_wake_up(const Wait *wait)
{
    return is_unmeasured(wait) && wait->ready_ns == wait->end_ns;
}

// Each of those waits gets `each_ns`. `delay_ns` goes to the last that can hold it, since an
// unusual wait ends its stretch; or else to several.
static void settle_unseen_wake_ups(const ThreadWaits *thread, size_t first, size_t end,
                                   uint64_t each_ns, uint64_t delay_ns)
{
    size_t holder = end;
    while (holder > first && !(lacks_wake_up(thread_wait_at(thread, holder - 1)) &&
                               wait_duration_ns(thread_wait_at(thread, holder - 1)) >= delay_ns))
        holder--;
    for (size_t i = end; i-- > first;) {
        Wait *wait = thread_wait_at(thread, i);
        if (!lacks_wake_up(wait))
            continue;
        uint64_t taken_ns = holder == first || i < holder ? delay_ns : 0;
        taken_ns = MIN(taken_ns, wait_duration_ns(wait));
        delay_ns -= taken_ns;
        wait->ready_ns -= MIN(each_ns + taken_ns, wait_duration_ns(wait));
    }
}

// Shares the stretch's time on the run queue out among its waits, and returns the part outside
// them. `usual_ns` is what the thread's wake-ups have taken of late when nothing was amiss.
static uint64_t settle_wake_ups(const ThreadWaits *thread, const RunRecord *stretch, size_t first,
                                uint64_t gaps_ns, uint64_t *usual_ns)
{
    size_t end = thread_waits_find(thread, stretch->end_ns);
    uint64_t rest_ns = settle_seen_wake_ups(thread, stretch, first, end);
    uint64_t unseen = 0;
    for (size_t i = first; i < end; i++)
        unseen += lacks_wake_up(thread_wait_at(thread, i));
    if (!unseen)
        return rest_ns;
    // Waits that are too short to be recorded have their wake-ups too.
    uint64_t wake_ups = unseen + less_ns(stretch->blocks, end - first);
    uint64_t preempted_ns = 0;
    if (stretch->preemptions)
        preempted_ns =
            MIN(MAX(less_ns(rest_ns, wake_ups * *usual_ns), less_ns(gaps_ns, stretch->running_ns)),
                MIN(rest_ns, gaps_ns));
    rest_ns -= preempted_ns;
    uint64_t mean_ns = rest_ns / wake_ups;
    bool is_prompt =
        mean_ns <= WAITS_PROMPT_WAKE_UP_NS && rest_ns < wake_ups * *usual_ns + LEAST_DELAY_NS;
    uint64_t each_ns = is_prompt ? mean_ns : MIN(mean_ns, *usual_ns);
    if (!stretch->preemptions && mean_ns <= WAITS_PROMPT_WAKE_UP_NS)
        *usual_ns = is_prompt ? mean_ns : (mean_ns + *usual_ns) / 2;
    settle_unseen_wake_ups(thread, first, end, each_ns, rest_ns - wake_ups * each_ns);
    return preempted_ns;
}

// Returns whether a CPU quota explains most of the time on the run queue, and marks the waits if
// so. `preempted_ns` is the part outside them.
static bool blame_quota(const ThreadWaits *thread, const RunRecord *stretch, size_t first,
                        uint64_t preempted_ns)
{
    if (!stretch->throttled_ns)
        return false;
    size_t end = thread_waits_find(thread, stretch->end_ns);
    uint64_t queued_ns = preempted_ns;
    for (size_t i = first; i < end; i++)
        queued_ns += thread_wait_at(thread, i)->end_ns - thread_wait_at(thread, i)->ready_ns;
    bool is_throttled = stretch->throttled_ns > queued_ns / 2;
    for (size_t i = first; i < end; i++) {
        Wait *wait = thread_wait_at(thread, i);
        wait->is_throttled = is_throttled && wait->end_ns - wait->ready_ns > queued_ns / 10;
    }
    return is_throttled;
}

// Whether the thread blocked where no probe saw it. Waits that are too short to be recorded leave
// time unexplained too: one of them, and those of the stretch's first millisecond. `excess_ns` is
// what goes beyond the threshold.
static bool has_blocked_unseen(const ThreadWaits *thread, const RunRecord *stretch, size_t first,
                               uint64_t excess_ns)
{
    enum { MOST_SHORT_WAITS_NS = 2000000 };
    return excess_ns >= MOST_SHORT_WAITS_NS &&
           stretch->blocks > thread_waits_find(thread, stretch->end_ns) - first &&
           !process_unrecorded_ns(thread->thread->process, stretch->start_ns, stretch->end_ns);
}

static int compare_waits(const void *left, const void *right)
{
    const Wait *a = left, *b = right;
    return compare_ns(a->start_ns, b->start_ns) ?: compare_ns(a->end_ns, b->end_ns);
}

void waits_place_preemptions(ThreadWaits *thread)
{
    uint64_t least_ns = MAX(thread->thread->process->waits.threshold_ns, 1);
    g_autoptr(GArray) gaps = g_array_new(false, false, sizeof(Gap));
    uint64_t usual_ns = 0;
    g_autoptr(GArray) placed = g_array_new(false, false, sizeof(Wait));
    for (size_t i = 0; i < thread->stretches->len; i++) {
        const RunRecord *stretch = &g_array_index(thread->stretches, RunRecord, i);
        size_t first = list_gaps(thread, stretch, gaps);
        uint64_t gaps_ns = sum_gaps(gaps, thread->thread->process->kept);
        uint64_t queued_ns = settle_wake_ups(thread, stretch, first, gaps_ns, &usual_ns);
        Wait wait = {thread->thread, .kind = WAITED_CPU, .is_placed = true,
                     .is_throttled = blame_quota(thread, stretch, first, queued_ns)};
        if (queued_ns >= least_ns)
            place(gaps, queued_ns, wait, placed);
        uint64_t blocked_ns = less_ns(less_ns(gaps_ns, queued_ns), stretch->running_ns);
        wait = (Wait){thread->thread, .kind = WAITED_OTHER, .is_placed = true,
                      .is_for_pages = stretch->major_faults};
        if (blocked_ns >= least_ns &&
            (wait.is_for_pages ||
             has_blocked_unseen(thread, stretch, first, blocked_ns - least_ns)))
            place(gaps, blocked_ns, wait, placed);
    }
    if (placed->len) {
        g_array_append_vals(thread->waits, placed->data, placed->len);
        g_array_sort(thread->waits, compare_waits);
    }
}

// Runs may be of different machines.
static char *cpu_key(const Thread *thread, uint32_t cpu)
{
    return g_strdup_printf("%p %u", (const void *)thread->process->run, cpu);
}

static void add_turn(GHashTable *by_cpu, uint32_t cpu, Turn turn)
{
    g_autofree char *key = cpu_key(turn.thread, cpu);
    GArray *turns = g_hash_table_lookup(by_cpu, key);
    if (!turns) {
        turns = g_array_new(false, false, sizeof(Turn));
        g_hash_table_insert(by_cpu, g_steal_pointer(&key), turns);
    }
    g_array_append_val(turns, turn);
}

static void add_turns(GHashTable *by_cpu, const ThreadWaits *thread)
{
    g_autoptr(GArray) gaps = g_array_new(false, false, sizeof(Gap));
    for (size_t i = 0; i < thread->stretches->len; i++) {
        const RunRecord *stretch = &g_array_index(thread->stretches, RunRecord, i);
        list_gaps(thread, stretch, gaps);
        double share = MIN((double)stretch->running_ns / MAX(sum_gaps(gaps, NULL), 1), 1);
        for (size_t j = 0; j < gaps->len; j++) {
            const Gap *gap = &g_array_index(gaps, Gap, j);
            // When it moved to another CPU is not known.
            bool has_moved = gap->to_ns == stretch->end_ns && gap->cpu != stretch->cpu;
            Turn turn = {thread->thread, gap->from_ns, gap->to_ns,
                         .running_share = has_moved ? share / 2 : share};
            add_turn(by_cpu, gap->cpu, turn);
            if (has_moved)
                add_turn(by_cpu, stretch->cpu, turn);
        }
    }
}

static int compare_turns(const void *left, const void *right)
{
    return compare_ns(((const Turn *)left)->from_ns, ((const Turn *)right)->from_ns);
}

static void order_turns(G_GNUC_UNUSED void *key, void *array, G_GNUC_UNUSED void *unused)
{
    GArray *turns = array;
    g_array_sort(turns, compare_turns);
    uint64_t last_ns = 0;
    for (size_t i = 0; i < turns->len; i++) {
        Turn *turn = &g_array_index(turns, Turn, i);
        turn->last_end_so_far_ns = last_ns = MAX(last_ns, turn->to_ns);
    }
}

const GArray *waits_list_turns(WaitGraph *graph, const Wait *wait)
{
    if (!wait->cpu)
        return NULL;
    if (!graph->turns) {
        graph->turns =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
        for (size_t i = 0; i < graph->threads->len; i++)
            add_turns(graph->turns, graph->threads->pdata[i]);
        g_hash_table_foreach(graph->turns, order_turns, NULL);
    }
    g_autofree char *key = cpu_key(wait->thread, wait->cpu);
    return g_hash_table_lookup(graph->turns, key);
}
