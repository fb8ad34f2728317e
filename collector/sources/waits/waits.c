#include "collector/sources/waits/waits.h"

#include <signal.h>
#include <string.h>

#include "collector/arguments/capture.h"
#include "collector/modules/subscriptions.h"
#include "collector/output/ledger.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/settings.h"
#include "collector/sources/waits/futexes.h"
#include "collector/sources/waits/open_waits.h"
#include "collector/sources/waits/polls.h"
#include "collector/sources/waits/proc.h"
#include "collector/sources/waits/schedule.h"
#include "collector/sources/waits/shortcuts.h"
#include "collector/sources/waits/sockets.h"
#include "collector/sources/waits/wakes.h"
#include "collector/sources/waits/watch.h"
#include "collector/system/message.h"
#include "collector/system/tasks.h"
#include "collector/trace/hook.h"

static bool is_on;

static Thread *find_thread(void)
{
    return is_on && hooks_are_armed && !thread_is_guarded() ? watch_find_thread() : NULL;
}

static void end_thread(Context *context, void *argument)
{
    Thread *thread = argument;
    if (thread->tid == thread->pid)
        return;
    recorder_write_stretch(thread);
    uint64_t now = clock_read();
    watch_abandon_call(thread);
    recorder_write_wake(
        &(Moment){thread, NULL, context, now, now},
        &(WaitRecord){.kind = WAIT_FUTEX, .object = wait_object(OBJECT_THREAD, 0, thread->tid)},
        false);
}

static void end_process(Context *context, void *argument)
{
    Thread *thread = argument;
    recorder_write_stretch(thread);
    Guard guard = guard_enter_locked();
    open_waits_write(thread);
    guard_leave(guard);
    uint64_t now = clock_read();
    Moment moment = {thread, NULL, context, now, now};
    for (int number = -1; (number = descriptors_next_known(number + 1)) >= 0;) {
        const Descriptor *descriptor = descriptor_known(number);
        if (descriptor)
            wakes_by_closing(&moment, descriptor);
    }
    recorder_write_wake(
        &moment,
        &(WaitRecord){.kind = WAIT_CHILD, .object = wait_object(OBJECT_PROCESS, 0, thread->pid)},
        false);
    recorder_write_wake(
        &moment,
        &(WaitRecord){.kind = WAIT_CHILD,
                      .object = wait_object(OBJECT_SIGNAL, 0, sys_call(SYS_getppid)),
                      .count = SIGCHLD},
        false);
}

static void before_thread_ends(ArchRegisters *registers)
{
    (void)registers;
    Thread *thread = find_thread();
    if (thread)
        arch_with_context(end_thread, thread);
}

static void before_process_ends(void)
{
    Thread *thread = find_thread();
    if (thread)
        arch_with_context(end_process, thread);
}

// glibc calls it when a thread's start routine has returned or been cancelled.
static Interest find_ending(const char *name, const char *soname)
{
    static const Listener listener = {.on_enter = before_thread_ends};
    (void)soname;
    bool is_it = name[0] == '_' && strcmp(name, "__call_tls_dtors") == 0;
    return (Interest){.listener = is_it ? &listener : NULL};
}

static void note_refusal(const char *module_path, uint64_t address, int number, const char *reason)
{
    recorder_facts.unwatched++;
    message_progress("waits in system call %d at %s+0x%lx are not seen: %s", number, module_path,
                     address, reason);
}

static const char *name_descriptor(int number)
{
    return find_thread() && descriptor_find(number) ? descriptor_name(number) : NULL;
}

static void prepare(void)
{
    static const SystemCallSubscriber subscriber = {watch_wants, watch_before, watch_after,
                                                    note_refusal, shortcuts_find};
    static const Subscription subscription = {.is_for_c_library = true, .find = find_ending};
    is_on = settings.wait_threshold_ns;
    capture_name_descriptor = is_on ? name_descriptor : NULL;
    if (!is_on)
        return;
    // What an earlier recording learned may have changed unseen.
    descriptors_forget(0, UINT32_MAX);
    futexes_forget(0, UINT64_MAX);
    polls_forget();
    recorder_facts = (BeginRecord){clock_read(), .threshold_ns = settings.wait_threshold_ns};
    if (!waiters_open(settings.wait_threshold_ns / 4, !tasks_have_others()))
        recorder_facts.lacks |= WAITS_LACK_SHARED_TABLE;
    if (!schedule_start())
        recorder_facts.lacks |= WAITS_LACK_RUN_QUEUE;
    if (!sockets_start())
        recorder_facts.lacks |= WAITS_LACK_UNIX_PEERS;
    system_calls_subscribe(&subscriber);
    subscriptions_add(&subscription);
}

static void begin_thread(void)
{
    Thread *thread = is_on && hooks_are_armed ? watch_find_thread() : NULL;
    if (thread)
        recorder_write_stretch(thread);
}

static void check_schedule(void)
{
    Thread *thread = find_thread();
    // A stretch must not end between a wait and its record.
    if (thread && !thread->waits.stack_pointer && schedule_is_due(thread, clock_read()))
        recorder_write_stretch(thread);
}

// The thread that stops a recording may be our own, which has no file.
static void stop(void)
{
    // If all threads have waited throughout, none has made the ledger.
    if (is_on && !ledger_header() && tasks_have_others())
        ledger_create();
    const LedgerHeader *header = ledger_header();
    if (is_on && header) {
        Thread stand_in = {.stream.tid = header->pid,
                           .tid = header->pid,
                           .pid = header->pid,
                           .start_ns = header->start_ns};
        open_waits_write(&stand_in);
        stream_close(&stand_in.stream);
        // Nothing will tell the ledger when these calls return.
        for (const Thread *thread = threads_first(); thread; thread = thread->next)
            if (thread->waits.in_ledger)
                thread->waits.in_ledger->tid = 0;
    }
    is_on = false;
}

static void finish(bool is_quiet)
{
    if (!is_quiet)
        return;
    waiters_close();
    descriptors_free();
}

static void restart_after_fork(void)
{
    if (!is_on)
        return;
    proc_restart_after_fork();
    futexes_restart_after_fork();
    descriptors_restart_after_fork();
    recorder_facts.start_ns = clock_read();
}

const Component waits_component = {.prepare = prepare,
                                   .start = begin_thread,
                                   .process_ends = before_process_ends,
                                   .stop = stop,
                                   .finish = finish,
                                   .after_fork = restart_after_fork,
                                   .thread_begin = begin_thread,
                                   .time_passed = check_schedule};
