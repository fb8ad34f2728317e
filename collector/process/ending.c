#include "collector/process/ending.h"

#include <sys/resource.h>

#include "collector/modules/matching.h"
#include "collector/modules/points.h"
#include "collector/output/lanes.h"
#include "collector/output/ledger.h"
#include "collector/output/presence.h"
#include "collector/output/session.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/lifecycle.h"
#include "collector/trace/records.h"

static uint64_t first_user_cpu_ns;

static uint64_t read_user_cpu(void)
{
    struct rusage usage = {0};
    sys_call(SYS_getrusage, RUSAGE_SELF, &usage);
    return usage.ru_utime.tv_sec * 1000000000UL + usage.ru_utime.tv_usec * 1000UL;
}

static void note_first_cpu_time(void)
{
    first_user_cpu_ns = read_user_cpu();
}

static void write_cpu_time(Thread *caller, const LedgerHeader *header)
{
    // The main thread may be running, so another thread appends to its file as a writer of its own.
    Thread stand_in = {.stream.tid = header->pid,
                       .tid = header->pid,
                       .pid = header->pid,
                       .start_ns = header->start_ns};
    Thread *writer = caller && caller->tid == header->pid ? caller : &stand_in;
    records_write_line(writer, "%c %lu", LINE_CPU_TIME, header->user_cpu_ns);
    stream_close(&stand_in.stream);
}

static void write_ending(Thread *writer)
{
    LedgerHeader *header = ledger_header();
    if (!header || header->end_ns)
        return;
    for (Thread *thread = threads_first(); thread; thread = thread->next)
        thread_refresh_name(thread);
    header->user_cpu_ns = read_user_cpu() - first_user_cpu_ns;
    header->end_ns = clock_read();
    if (!ledger_is_inherited())
        write_cpu_time(writer, header);
}

static void end_before_process(bool is_quiet)
{
    threads_release_ended();
    Thread *main_thread = is_quiet ? threads_first() : NULL;
    while (main_thread && main_thread->tid != main_thread->pid)
        main_thread = main_thread->next;
    write_ending(main_thread);
}

const Component ending_component = {
    .start = note_first_cpu_time, .finish = end_before_process, .after_fork = note_first_cpu_time};

void ending_finish(void)
{
    lifecycle_process_ends();
    Thread *caller = thread_find();
    Guard guard = guard_enter_locked();
    lifecycle_flush();
    if (!thread_is_vfork_child()) {
        lanes_set_ending(true);
        threads_release_ended();
        write_ending(caller);
        presence_sign_off();
    }
    // A write that a signal interrupted may yet go on.
    if (caller && !caller->stream.writing)
        stream_close(&caller->stream);
    guard_leave(guard);
    local.pause_ns = 0;
}

// Until now, a missing function could have come with a library or with another program.
static void report(ArchRegisters *registers)
{
    (void)registers;
    if (!session_is_ours())
        return;
    Guard guard = guard_enter_locked();
    matching_report_missing();
    points_report_missing();
    guard_leave(guard);
}

static void before_exit(ArchRegisters *registers)
{
    report(registers);
    ending_finish();
}

const Listener ending_listener = {.on_enter = before_exit};
const Listener ending_report_listener = {.on_enter = report};
