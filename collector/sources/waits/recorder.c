#include "collector/sources/waits/recorder.h"

#include <errno.h>
#include <string.h>

#include "collector/output/listed_addresses.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/reserved_signal.h"
#include "collector/runtime/settings.h"
#include "collector/sources/waits/descriptors.h"
#include "collector/sources/waits/futexes.h"
#include "collector/sources/waits/objects.h"
#include "collector/sources/waits/roles.h"
#include "collector/sources/waits/schedule.h"
#include "collector/trace/records.h"

enum { RECORD_WORDS = sizeof(WaitRecord) / 8 };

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

// Fills in the rest of a record whose addresses are in place. Returns its number of words.
static size_t complete(uint64_t *words, const WaitRecord *record, uint32_t depth, const char *name)
{
    WaitRecord head = *record;
    head.address = listed_address(record->address);
    head.depth = depth;
    head.name_length = strlen(name);
    memcpy(words, &head, sizeof head);
    size_t count = wait_words(&head);
    if (*name) {
        words[count - 1] = 0;
        memcpy(words + RECORD_WORDS + depth, name, head.name_length);
    }
    return count;
}

void recorder_put(Thread *writer, WaitsType type, const WaitRecord *record, const Stack *stack,
                  const char *name)
{
    WaitRecord head = *record;
    uint32_t depth = stack ? stack->depth : 0;
    if (!stack || stack->is_cut || depth > WAIT_MOST_FRAMES)
        head.flags |= WAIT_STACK_IS_CUT;
    depth = depth < WAIT_MOST_FRAMES ? depth : WAIT_MOST_FRAMES;
    uint64_t words[WAITS_MOST_WORDS];
    if (stack)
        memcpy(words + RECORD_WORDS, stack->addresses, depth * sizeof *words);
    records_write_waits(writer, type, words, complete(words, &head, depth, name));
}

void recorder_put_facts(Thread *writer)
{
    BeginRecord facts = recorder_facts;
    facts.start_ns = facts.end_ns = clock_read();
    listed_addresses_find_vdso(&facts.vdso_start, &facts.vdso_end);
    records_write_waits(writer, WAITS_BEGIN, (const uint64_t *)&facts, sizeof facts / 8);
}

// Both can only grow, as when a library is loaded.
static uint32_t count_facts(void)
{
    return recorder_facts.unwatched + recorder_facts.lacks + 1;
}

static void introduce(Unwinder *unwinder, void *argument)
{
    (void)unwinder;
    Thread *thread = argument;
    if (!thread->waits.next_reading_ns)
        schedule_begin(thread);
    if (thread->waits.facts_told != count_facts()) {
        thread->waits.facts_told = count_facts();
        recorder_put_facts(thread);
    }
}

static void write_stretch(Unwinder *unwinder, void *thread)
{
    introduce(unwinder, thread);
    schedule_read(thread);
}

void recorder_write_stretch(Thread *thread)
{
    recorder_run(write_stretch, thread);
    thread_log_pause(thread);
}

// What is to be written at one moment.
typedef struct {
    const Moment *moment;
    WaitsType type;
    const WaitRecord *record; // NULL if there is none, or once it is written
    const char *name;
    const RunRecord *run; // likewise
} Job;

static void write_slowly(Unwinder *unwinder, void *argument)
{
    const Job *job = argument;
    Thread *thread = job->moment->thread;
    Trails **trails = job->moment->call ? &thread->waits.trails : NULL;
    if (job->record)
        recorder_put(thread, job->type, job->record,
                     unwind_from_own(unwinder, job->moment->context, trails), job->name);
    if (job->run)
        records_write_waits(thread, WAITS_RUN, (const uint64_t *)job->run, sizeof *job->run / 8);
}

__attribute__((noinline)) static bool write_by_trail(const Job *job)
{
    Thread *thread = job->moment->thread;
    uint64_t words[WAITS_MOST_WORDS - WAIT_MOST_FRAMES + TRAIL_MOST_FRAMES];
    uint32_t depth =
        trails_follow(thread->waits.trails, job->moment->context, words + RECORD_WORDS);
    return depth && records_try_waits(thread, job->type, words,
                                      complete(words, job->record, depth, job->name));
}

static void write_job(Job job)
{
    Thread *thread = job.moment->thread;
    if (job.record && write_by_trail(&job))
        job.record = NULL;
    if (!job.record && job.run &&
        records_try_waits(thread, WAITS_RUN, (const uint64_t *)job.run, sizeof *job.run / 8))
        job.run = NULL;
    if (job.record || job.run)
        recorder_run(write_slowly, &job);
    thread_log_pause(thread);
}

static CallFacts find_facts(const SystemCall *call, int64_t result)
{
    Role role = role_of(call->number);
    bool is_futex_wait = role == ROLE_FUTEX && futex_action(call) == FUTEX_WAITS;
    const Descriptor *source = role == ROLE_READ ? descriptor_known(call->arguments[0]) : NULL;
    return (CallFacts){// Some results come only after the thread has slept.
                       .has_blocked = result == -EINTR ||
                                      (result == 0 && (is_futex_wait || role == ROLE_SLEEP)) ||
                                      (result == -ETIMEDOUT && is_futex_wait),
                       .only_waits = is_futex_wait || role == ROLE_SLEEP || role == ROLE_EPOLL ||
                                     role == ROLE_POLL || role == ROLE_SELECT ||
                                     (source && source->object.type != OBJECT_FILE),
                       .is_interrupted = result == -EINTR};
}

void recorder_write_wait(const Moment *moment, int64_t result)
{
    bool spans_end =
        moment->start_ns < settings.duration_ns && moment->end_ns > settings.duration_ns;
    if (!hooks_are_recording && !spans_end)
        return;
    Thread *thread = moment->thread;
    if (thread->waits.facts_told != count_facts())
        recorder_run(introduce, thread);
    WaitRecord wait = {.start_ns = moment->start_ns, .end_ns = moment->end_ns};
    RunRecord run;
    char name[WAIT_LONGEST_NAME + 1];
    *name = '\0';
    bool began_earlier = !moment->call->was_seen_beginning;
    bool has_blocked = schedule_explain(thread, &wait, &run, find_facts(moment->call, result));
    // Attaching has the call made again, and by then the futex may have changed.
    if (began_earlier && result == -EAGAIN)
        result = RESULT_PENDING;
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
    bool is_long = waited_ns >= recorder_facts.threshold_ns;
    if (!is_long && run.end_ns)
        run.queued_ns += wait.queued_ns;
    write_job((Job){moment, WAITS_WAIT, is_long ? &wait : NULL, name, run.end_ns ? &run : NULL});
}

void recorder_write_wake(const Moment *moment, const WaitRecord *wake, bool is_private_futex)
{
    if (!hooks_are_recording)
        return;
    WaitRecord whole = *wake;
    whole.start_ns = moment->start_ns;
    whole.end_ns = moment->end_ns;
    whole.cpu = schedule_cpu();
    char name[WAIT_LONGEST_NAME + 1];
    if (whole.address)
        whole.object = futex_identify(moment->thread->pid, whole.address, is_private_futex, name);
    write_job((Job){moment, WAITS_WAKE, &whole, .name = ""});
}
