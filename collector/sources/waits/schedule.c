#include "collector/sources/waits/schedule.h"

#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/settings.h"
#include "collector/sources/waits/proc.h"
#include "collector/sources/waits/quota.h"
#include "collector/system/syscall.h"
#include "collector/trace/hook.h"
#include "collector/trace/records.h"

enum {
    SECOND_NS = 1000000000,
    MOST_PASSED_OVER = 64,
    LONGEST_STRETCH_NS = 100000000,
    // The most CPU time that the kernel takes for a call that only waits.
    MOST_WAITS_WORK_NS = 50000,
};

#define WATCHFUL_NS (10ULL * SECOND_NS)

// <time on the CPU> <time on the run queue> <number of turns>
#define SCHEDSTAT "/proc/thread-self/schedstat"

static bool has_schedstat;
// No thread passes a wait over before this.
static uint64_t watchful_until_ns;

static uint64_t less(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

bool schedule_start(void)
{
    quota_start();
    char text[80];
    // A kernel that keeps no such counts prints three zeros. A new process may have two.
    has_schedstat = proc_read(SCHEDSTAT, text, sizeof text) > 0 && strcmp(text, "0 0 0\n") != 0;
    // Samples cost as much as all readings would, and their users want each call's whole story.
    watchful_until_ns = has_schedstat && !settings.sample_period_ns ? 0 : UINT64_MAX;
    return has_schedstat;
}

uint32_t schedule_cpu(void)
{
    return clock_read_cpu() + 1;
}

static void read_usage(ScheduleCounts *counts)
{
    struct rusage usage = {0};
    sys_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    counts->minor_faults = usage.ru_minflt;
    counts->major_faults = usage.ru_majflt;
    counts->blocks = usage.ru_nvcsw;
    counts->preemptions = usage.ru_nivcsw;
    counts->cpu = schedule_cpu();
}

static bool read_queued(uint64_t *queued_ns)
{
    char text[80];
    if (proc_read(SCHEDSTAT, text, sizeof text) <= 0)
        return false;
    *queued_ns = proc_find_number(text, " ", 10);
    return true;
}

// `counts` has the usage already. Returns false if the rest cannot be read just now.
static bool read_times(const WaitState *state, ScheduleCounts *counts)
{
    const ScheduleCounts *last = &state->counts;
    counts->queued_ns = last->queued_ns;
    // What another thread has read since belongs to no later stretch.
    counts->throttled_ns = quota_last_throttled_ns();
    bool was_preempted = counts->preemptions != last->preemptions;
    if (has_schedstat && (was_preempted || counts->blocks != last->blocks || !last->cpu) &&
        !read_queued(&counts->queued_ns))
        return false;
    counts->time_ns = clock_read();
    // The kernel looks at the thread's turn when asked for this, and may end it. So it comes last.
    struct timespec running = {0};
    sys_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &running);
    counts->running_ns = running.tv_sec * SECOND_NS + running.tv_nsec;
    if (!has_schedstat && was_preempted)
        counts->queued_ns += less(counts->time_ns - last->time_ns,
                                  counts->running_ns - last->running_ns + state->waited_ns);
    if (counts->queued_ns - last->queued_ns >= SCHEDULE_STRETCH_NS)
        counts->throttled_ns = quota_read_throttled_ns();
    return true;
}

// Whether the thread was delayed, perhaps in a wait that was passed over. Waits that were all about
// as long as each other cannot have hidden that.
static bool may_hide_delay(const PassedWaits *passed, uint64_t queued_ns)
{
    uint64_t delay_ns = less(queued_ns, 2ULL * passed->count * passed->wake_up_ns);
    return passed->count && delay_ns >= SCHEDULE_STRETCH_NS &&
           passed->longest_ns - passed->shortest_ns >= SCHEDULE_STRETCH_NS;
}

// Returns false, and leaves `run` alone, if no stretch has ended.
static bool end_stretch(WaitState *state, ScheduleCounts *counts, RunRecord *run)
{
    bool is_read = read_times(state, counts);
    state->next_reading_ns = (is_read ? counts->time_ns : clock_read()) + SCHEDULE_STRETCH_NS;
    if (!is_read)
        return false;
    ScheduleCounts last = state->counts;
    state->counts = *counts;
    PassedWaits passed = state->passed;
    state->waited_ns = state->passed.count = 0;
    if (!last.time_ns)
        return false;
    uint64_t queued_ns = counts->queued_ns - last.queued_ns;
    if (may_hide_delay(&passed, queued_ns))
        __atomic_store_n(&watchful_until_ns, counts->time_ns + WATCHFUL_NS, __ATOMIC_RELAXED);
    state->passed.wake_up_ns =
        least(queued_ns / (counts->blocks - last.blocks ?: 1), WAITS_PROMPT_WAKE_UP_NS);
    *run = (RunRecord){
        .start_ns = least(last.time_ns, counts->time_ns),
        .end_ns = counts->time_ns,
        .running_ns = counts->running_ns - last.running_ns,
        .queued_ns = queued_ns,
        .throttled_ns = least(less(counts->throttled_ns, last.throttled_ns), queued_ns),
        .minor_faults = counts->minor_faults - last.minor_faults,
        .major_faults = counts->major_faults - last.major_faults,
        .blocks = counts->blocks - last.blocks,
        .preemptions = counts->preemptions - last.preemptions,
        .first_cpu = last.cpu,
        .cpu = counts->cpu,
    };
    return true;
}

void schedule_begin(Thread *thread)
{
    // The counts of a thread that was born in the recording began at 0 then.
    thread->waits.counts =
        (ScheduleCounts){.time_ns = thread->birth_ns, .throttled_ns = quota_last_throttled_ns()};
}

void schedule_read(Thread *thread)
{
    ScheduleCounts counts;
    RunRecord run;
    read_usage(&counts);
    thread->waits.blocks_seen = counts.blocks;
    if (end_stretch(&thread->waits, &counts, &run) && hooks_are_recording)
        records_write_waits(thread, WAITS_RUN, (const uint64_t *)&run, sizeof run / 8);
}

// What cannot have fallen into the rest of the stretch is the wait's. `passed_ns` of that rest
// were spent blocked, or on the run queue.
static void divide(WaitRecord *wait, RunRecord *run, uint64_t passed_ns)
{
    uint64_t duration = wait->end_ns - wait->start_ns;
    uint64_t outside = less(run->end_ns - run->start_ns, duration);
    wait->running_ns = least(less(run->running_ns, less(outside, passed_ns)), duration);
    bool is_only_switch = run->blocks + run->preemptions == 1;
    uint64_t off_cpu_outside = is_only_switch ? 0 : less(outside, run->running_ns);
    uint64_t queued_ns = least(less(run->queued_ns, off_cpu_outside), duration - wait->running_ns);
    if (!has_schedstat || passed_ns || queued_ns < run->queued_ns / 2)
        return;
    wait->flags |= WAIT_QUEUED_KNOWN;
    wait->queued_ns = queued_ns;
    run->queued_ns -= queued_ns;
}

static void pass_over_if_usual(WaitState *state, const WaitRecord *wait, bool was_preempted)
{
    PassedWaits *passed = &state->passed;
    uint64_t duration = wait->end_ns - wait->start_ns;
    if (was_preempted || duration >= passed->limit_ns || passed->count == MOST_PASSED_OVER ||
        wait->end_ns - state->counts.time_ns >= LONGEST_STRETCH_NS ||
        wait->end_ns < __atomic_load_n(&watchful_until_ns, __ATOMIC_RELAXED)) {
        passed->limit_ns = duration + SCHEDULE_STRETCH_NS;
        return;
    }
    if (!passed->count || duration < passed->shortest_ns)
        passed->shortest_ns = duration;
    if (!passed->count || duration > passed->longest_ns)
        passed->longest_ns = duration;
    passed->count++;
    state->next_reading_ns += duration;
}

// `usage` is NULL if it has not been read.
__attribute__((noinline)) static void end_stretch_with(WaitState *state, WaitRecord *wait,
                                                       const ScheduleCounts *usage, RunRecord *run)
{
    Guard guard = guard_enter_deaf();
    ScheduleCounts counts;
    if (usage)
        counts = *usage;
    else
        read_usage(&counts);
    state->blocks_seen = counts.blocks;
    uint64_t others_ns = less(state->waited_ns, wait->end_ns - wait->start_ns);
    uint64_t passed_ns = state->passed.count
                             ? less(others_ns, (uint64_t)state->passed.count * MOST_WAITS_WORK_NS)
                             : 0;
    if (end_stretch(state, &counts, run) && run->start_ns <= wait->start_ns)
        divide(wait, run, passed_ns);
    guard_leave(guard);
}

bool schedule_explain(Thread *thread, WaitRecord *wait, RunRecord *run, CallFacts facts)
{
    WaitState *state = &thread->waits;
    uint64_t duration = wait->end_ns - wait->start_ns;
    bool has_blocked = facts.has_blocked, was_preempted = false;
    ScheduleCounts usage;
    // A reading in a signal's handler may have counted this block already.
    bool reads_usage = !has_blocked || facts.is_interrupted;
    if (!reads_usage) {
        wait->cpu = schedule_cpu();
        state->blocks_seen++;
    } else {
        read_usage(&usage);
        wait->cpu = usage.cpu;
        was_preempted = usage.preemptions != state->counts.preemptions;
        // `blocks_seen` is ahead if an earlier wait was woken before the thread had left the CPU.
        has_blocked |= (int32_t)(usage.blocks - state->blocks_seen) > 0 ||
                       (facts.only_waits && duration >= SCHEDULE_STRETCH_NS && !was_preempted &&
                        usage.blocks != state->counts.blocks);
        state->blocks_seen = usage.blocks;
    }
    state->waited_ns += has_blocked ? duration : 0;
    if (has_blocked && facts.only_waits)
        pass_over_if_usual(state, wait, was_preempted);
    run->end_ns = 0;
    if (schedule_is_due(thread, wait->end_ns))
        end_stretch_with(state, wait, reads_usage ? &usage : NULL, run);
    return has_blocked;
}
