#include "collector/sources/branches/hardware.h"

#include <errno.h>

#include "collector/output/journal.h"
#include "collector/output/listed_addresses.h"
#include "collector/output/session.h"
#include "collector/runtime/settings.h"
#include "collector/sources/perf/event.h"
#include "collector/sources/perf/ring.h"
#include "collector/system/message.h"
#include "collector/system/pages.h"
#include "collector/system/syscall.h"
#include "collector/trace/hook.h"

// Some 40 samples of 64 branches: more than come between two ticks. No page is larger.
enum { RING_DATA_SIZE = 64 << 10 };

static bool is_on;

static long open_ring(uint32_t tid)
{
    return perf_event_open_branches(tid, settings.branch_filter, page_size + RING_DATA_SIZE);
}

static const char *explain(long error)
{
    switch (error) {
    case -ENOENT:
    case -ENODEV:
    case -ENOSYS:
        return "this machine has no performance counters, as most virtual machines have none";
    case -EOPNOTSUPP:
    case -EINVAL:
        return "this CPU or kernel has no LBR or BRBE that takes this filter";
    case -EACCES:
    case -EPERM:
        return "perf_event_open is forbidden, by kernel.perf_event_paranoid or a seccomp filter";
    default:
        return "perf_event_open failed";
    }
}

static bool try_to_start(void)
{
    long ring = open_ring(sys_call(SYS_gettid));
    if (sys_failed(ring)) {
        if (!session_mark(MARK_TOLD, "RECORD_BRANCHES"))
            message_problem(
                "no hardware branch records: %s; RECORD_BRANCHES=calls needs no hardware",
                explain(ring));
        return false;
    }
    pages_free((void *)ring, page_size + RING_DATA_SIZE);
    journal_open(JOURNAL_OF_BRANCHES, settings.branch_filter);
    return true;
}

static void start(void)
{
    is_on = settings.branch_filter && try_to_start();
}

const Component hardware_branches_component = {.start = start};

bool hardware_branches_are_on(void)
{
    return is_on;
}

void *hardware_branches_open(uint32_t tid)
{
    long ring = open_ring(tid);
    if (!sys_failed(ring))
        return (void *)ring;
    if (ring != -ESRCH)
        message_once("some threads have no branch records (error %ld); see "
                     "kernel.perf_event_mlock_kb",
                     -ring);
    return NULL;
}

static JournalBranch *begin_sample(void *context, uint32_t tid, size_t branch_count)
{
    JournalBranches **sample = context;
    if (!hooks_are_recording)
        return NULL;
    *sample =
        journal_add(JOURNAL_OF_BRANCHES, sizeof **sample + branch_count * sizeof(JournalBranch));
    if (!*sample) {
        journal_count_lost(JOURNAL_OF_BRANCHES, 1);
        return NULL;
    }
    (*sample)->tid = tid;
    return (*sample)->branches;
}

static void end_sample(void *context)
{
    JournalBranches **sample = context;
    size_t count = ((*sample)->record.size - sizeof **sample) / sizeof(JournalBranch);
    for (JournalBranch *branch = (*sample)->branches; count--; branch++) {
        branch->from = listed_address(branch->from);
        branch->to = listed_address(branch->to);
    }
    journal_publish(&(*sample)->record, JOURNAL_BRANCHES);
}

void hardware_branches_drain(void *ring)
{
    JournalBranches *sample = NULL;
    RingVisitor visitor = {begin_sample, end_sample, &sample};
    journal_count_lost(JOURNAL_OF_BRANCHES, ring_drain(ring, page_size, RING_DATA_SIZE, &visitor));
}

void hardware_branches_close(void *ring)
{
    hardware_branches_drain(ring);
    pages_free(ring, page_size + RING_DATA_SIZE);
}
