#include "collector/trace/details.h"

#include <errno.h>
#include <sys/resource.h>
#include <time.h>

#include "collector/output/listed_addresses.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/settings.h"
#include "collector/system/format.h"
#include "collector/system/kernel_copy.h"
#include "collector/system/message.h"

// Less is not worth a line of its own.
enum { LEAST_COST_NS = 500 };

// __errno_location may be traced. errno is in libc's static TLS, at one offset in every thread.
static ptrdiff_t errno_offset;

static uint32_t known_tid(void)
{
    const Thread *thread = thread_if_ready();
    return thread ? thread->tid : 0;
}

void details_start(void)
{
    errno_offset = (char *)&errno - arch_thread_pointer();
    kernel_copy_start(known_tid);
}

size_t details_size(const Hook *hook)
{
    if (hook->capture)
        return sizeof(Usage) + capture_state_size(hook->capture);
    return hook->details & HOOK_DETAIL_USAGE ? sizeof(Usage) : 0;
}

static uint64_t read_cpu_time(void)
{
    struct timespec time = {0};
    sys_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000UL + time.tv_nsec;
}

static void read_counters(Usage *usage)
{
    struct rusage counters = {0};
    sys_call(SYS_getrusage, RUSAGE_THREAD, &counters);
    usage->minor_faults = counters.ru_minflt;
    usage->major_faults = counters.ru_majflt;
    usage->waits = counters.ru_nvcsw;
    usage->preemptions = counters.ru_nivcsw;
}

void details_note_usage(const Thread *thread, Usage *usage)
{
    usage->tid = thread->tid;
    read_counters(usage);
    usage->cpu_ns = read_cpu_time();
}

#define append(...) (length += format_text(line + length, DETAILS_LINE_SIZE - length, __VA_ARGS__))

static size_t append_usage(char *line, size_t length, const Usage *before, uint64_t duration)
{
    Usage after = {.cpu_ns = read_cpu_time()};
    read_counters(&after);
    // The two readings lie a little outside the call.
    uint64_t cpu_ns = after.cpu_ns - before->cpu_ns;
    return append(" " DETAIL_CPU "=%lu " DETAIL_MINOR_FAULTS "=%lu " DETAIL_MAJOR_FAULTS
                  "=%lu " DETAIL_WAITS "=%lu " DETAIL_PREEMPTIONS "=%lu",
                  cpu_ns < duration ? cpu_ns : duration, after.minor_faults - before->minor_faults,
                  after.major_faults - before->major_faults, after.waits - before->waits,
                  after.preemptions - before->preemptions);
}

static void tell_of_failed_copy(void *unused)
{
    (void)unused;
    message_problem("some pointers are recorded as addresses: process_vm_readv is not available, "
                    "and no pipe could be opened to read through");
}

void details_exit(CallRecord *record, const Thread *thread, const Site *site,
                  const uint64_t *results, void *kept, char line[static DETAILS_LINE_SIZE])
{
    const Hook *hook = record->hook;
    unsigned wanted = hook->details;
    Usage *usage = kept;
    size_t length = 1;
    line[0] = LINE_DETAILS;
    uint64_t resumed_ns = wanted & HOOK_DETAIL_COST ? clock_read() : 0;
    // The counters of two threads say nothing about a coroutine that moved between them.
    if (usage && wanted & HOOK_DETAIL_USAGE && usage->tid == thread->tid)
        length = append_usage(line, length, usage, record->leave - record->enter);
    if (usage && hook->capture) {
        CapturedValues values = capture_exit(hook->capture, results, usage + 1);
        record->values = (Text){values.text, values.length};
        if (values.failed && wanted & HOOK_DETAIL_ERRNO)
            append(" " DETAIL_ERRNO "=%d", *(const int *)(arch_thread_pointer() + errno_offset));
    }
    if (wanted & HOOK_DETAIL_ID && settings.format == RECORD_FORMAT_TEXT)
        append(" " DETAIL_FUNCTION "=%u", hook->id);
    if (wanted & HOOK_DETAIL_CALLER && site)
        append(" " DETAIL_CALLER "=0x%lx", listed_address(site->return_address));
    if (usage && wanted & HOOK_DETAIL_COST) {
        uint64_t cost_ns = (uint32_t)(record->enter - usage->begun_ns) + clock_read() - resumed_ns;
        if (cost_ns >= LEAST_COST_NS && cost_ns < INT32_MAX)
            append(" " DETAIL_COST "=%lu", cost_ns);
        if (kernel_copy_take_failure())
            guard_run_isolated(tell_of_failed_copy, NULL);
    }
    if (length > 1)
        record->details = (Text){line, length};
}
