#include "collector/sources/waits/recorder.h"

#include <errno.h>
#include <string.h>

#include "collector/output/listed_addresses.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/reserved_signal.h"
#include "collector/runtime/settings.h"
#include "collector/sources/waits/futexes.h"
#include "collector/sources/waits/objects.h"
#include "collector/sources/waits/roles.h"
#include "collector/sources/waits/schedule.h"
#include "collector/trace/records.h"

BeginRecord recorder_facts;

void recorder_run(void (*job)(Unwinder *, void *), void *argument)
{
    Guard guard = guard_enter_deaf();
    uint64_t mask = guard.is_outermost ? 0 : reserved_signal_block();
    unwind_lend(job, argument);
    if (!guard.is_outermost)
        reserved_signal_restore(mask);
    guard_leave(guard);
}

void recorder_put(Thread *writer, WaitsType type, const WaitRecord *record, const Stack *stack,
                  const char *name)
{
    union {
        WaitRecord record;
        uint64_t words[WAITS_MOST_WORDS];
    } whole;
    whole.record = *record;
    whole.record.address = listed_address(record->address);
    uint32_t depth = stack ? stack->depth : 0;
    if (!stack || stack->is_cut || depth > WAIT_MOST_FRAMES)
        whole.record.flags |= WAIT_STACK_IS_CUT;
    whole.record.depth = depth < WAIT_MOST_FRAMES ? depth : WAIT_MOST_FRAMES;
    whole.record.name_length = strlen(name);
    size_t words = wait_words(&whole.record);
    uint64_t *addresses = whole.words + sizeof *record / 8;
    if (stack)
        memcpy(addresses, stack->addresses, whole.record.depth * sizeof *addresses);
    if (*name)
        whole.words[words - 1] = 0;
    memcpy(addresses + whole.record.depth, name, whole.record.name_length);
    records_write_waits(writer, type, whole.words, words);
}

void recorder_put_facts(Thread *writer)
{
    BeginRecord facts = recorder_facts;
    facts.start_ns = facts.end_ns = clock_read();
    listed_addresses_find_vdso(&facts.vdso_start, &facts.vdso_end);
    records_write_waits(writer, WAITS_BEGIN, (const uint64_t *)&facts, sizeof facts / 8);
}

static void introduce(Thread *thread)
{
    if (!thread->waits.next_reading_ns)
        schedule_begin(thread);
    // Both can only grow, as when a library is loaded.
    uint32_t facts = recorder_facts.unwatched + recorder_facts.lacks + 1;
    if (thread->waits.facts_told != facts) {
        thread->waits.facts_told = facts;
        recorder_put_facts(thread);
    }
}

static void write_stretch(Unwinder *unwinder, void *thread)
{
    (void)unwinder;
    introduce(thread);
    schedule_read(thread);
}

void recorder_write_stretch(Thread *thread)
{
    recorder_run(write_stretch, thread);
    thread_log_pause(thread);
}

typedef struct {
    const Moment *moment;
    int64_t result;
    const WaitRecord *wake;
    bool is_private_futex;
} Job;

// Some results come only after the thread has slept.
static bool shows_blocking(const SystemCall *call, int64_t result)
{
    return result == -EINTR || (result == 0 && role_of(call->number) == ROLE_FUTEX &&
                                futex_action(call) == FUTEX_WAITS);
}

static void write_wait(Unwinder *unwinder, void *argument)
{
    const Job *job = argument;
    const Moment *moment = job->moment;
    Thread *thread = moment->thread;
    WaitRecord wait = {.start_ns = moment->start_ns, .end_ns = moment->end_ns};
    RunRecord run = {0};
    char name[WAIT_LONGEST_NAME + 1] = "";
    bool began_earlier = !moment->call->was_seen_beginning;
    introduce(thread);
    bool has_blocked =
        schedule_explain(thread, &wait, &run, shows_blocking(moment->call, job->result));
    // Attaching has the call made again, and by then the futex may have changed.
    int64_t result = began_earlier && job->result == -EAGAIN ? RESULT_PENDING : job->result;
    if (wait.end_ns > settings.duration_ns) {
        wait = (WaitRecord){wait.start_ns, settings.duration_ns, .flags = WAIT_IS_OPEN};
        run.end_ns = 0;
        result = RESULT_PENDING;
    }
    wait.flags |= began_earlier ? WAIT_BEGAN_EARLIER : 0;
    if (has_blocked && !moment->call->lacks_first_argument)
        objects_describe(thread->pid, moment->call, result, &wait, name);
    else if (has_blocked)
        wait.kind = objects_kind_of(role_of(moment->call->number));
    if (!has_blocked || wait.kind == WAIT_CPU) {
        wait = (WaitRecord){wait.start_ns,
                            wait.end_ns,
                            .queued_ns = wait.queued_ns,
                            .running_ns = wait.running_ns,
                            .cpu = wait.cpu,
                            .kind = WAIT_CPU,
                            .flags = WAIT_QUEUED_KNOWN};
        *name = '\0';
    }
    uint64_t waited_ns =
        wait.kind == WAIT_CPU ? wait.queued_ns : wait.end_ns - wait.start_ns - wait.running_ns;
    if (waited_ns >= recorder_facts.threshold_ns)
        recorder_put(thread, WAITS_WAIT, &wait, unwind_from_own(unwinder, moment->context), name);
    else
        run.queued_ns += wait.queued_ns;
    if (run.end_ns)
        records_write_waits(thread, WAITS_RUN, (const uint64_t *)&run, sizeof run / 8);
}

void recorder_write_wait(const Moment *moment, int64_t result)
{
    bool spans_end =
        moment->start_ns < settings.duration_ns && moment->end_ns > settings.duration_ns;
    if (!hooks_are_recording && !spans_end)
        return;
    recorder_run(write_wait, &(Job){moment, .result = result});
    thread_log_pause(moment->thread);
}

static void write_wake(Unwinder *unwinder, void *argument)
{
    const Job *job = argument;
    const Moment *moment = job->moment;
    WaitRecord wake = *job->wake;
    wake.start_ns = moment->start_ns;
    wake.end_ns = moment->end_ns;
    wake.cpu = schedule_cpu();
    char name[WAIT_LONGEST_NAME + 1];
    if (wake.address)
        wake.object =
            futex_identify(moment->thread->pid, wake.address, job->is_private_futex, name);
    recorder_put(moment->thread, WAITS_WAKE, &wake, unwind_from_own(unwinder, moment->context), "");
}

void recorder_write_wake(const Moment *moment, const WaitRecord *wake, bool is_private_futex)
{
    if (!hooks_are_recording)
        return;
    recorder_run(write_wake, &(Job){moment, .wake = wake, .is_private_futex = is_private_futex});
    thread_log_pause(moment->thread);
}
