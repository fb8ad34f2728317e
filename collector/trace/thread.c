#include "collector/trace/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "collector/output/folder.h"
#include "collector/output/ledger.h"
#include "collector/output/session.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/settings.h"
#include "collector/system/file.h"
#include "collector/system/format.h"
#include "collector/trace/records.h"
#include "collector/trace/tally.h"

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

enum {
    // Each new thread looks at this many others, so the ended ones never outnumber the living much.
    CHECKS_PER_START = 4,
    // After so many have ended, new threads go on with the histograms of old ones.
    MOST_ENDED_APART = 1000,
    MOST_ENDED_APART_IF_CROWDED = 32,
    SHORTEST_LOGGED_PAUSE_NS = 2000,
};

// Set in the generation while the gate is closed, so that no thread is ready.
#define GATE_BIT ((uint64_t)1 << 63)

Generation thread_generation;

static struct {
    Thread *first;
    Thread **next_to_check;
    Thread *pooled;
    uint64_t pool_offset; // of the entry that all threads share in an inherited ledger
    Thread *retired; // of earlier recordings; each is freed once its thread no longer points at it
    uint64_t ended;
    uint64_t last_generation;
} threads;

static bool is_told_of_forks;

bool threads_are_emulated(void)
{
    // qemu-user accepts any advice, and follows none.
    enum { NONSENSE = 9999 };
    return sys_call(SYS_madvise, &thread_generation, sizeof(Generation), NONSENSE) == 0;
}

static void begin_generation(void)
{
    thread_generation.value = ++threads.last_generation;
    is_told_of_forks =
        !threads_are_emulated() &&
        sys_call(SYS_madvise, &thread_generation, sizeof(Generation), MADV_WIPEONFORK) == 0;
}

bool threads_are_told_of_forks(void)
{
    return is_told_of_forks;
}

Thread *threads_first(void)
{
    return threads.first;
}

void threads_set_gate(bool is_closed)
{
    guard_set_gate(is_closed);
    uint64_t generation = thread_generation.value & ~GATE_BIT;
    __atomic_store_n(&thread_generation.value, is_closed ? generation | GATE_BIT : generation,
                     __ATOMIC_SEQ_CST);
}

static Thread **link_to(uint32_t tid)
{
    Thread **link = &threads.first;
    while (*link && (*link)->tid != tid)
        link = &(*link)->next;
    return link;
}

static Thread *find_vfork_child(void)
{
    Guard guard = guard_enter_locked();
    Thread *vfork_child = *link_to(sys_call(SYS_gettid));
    guard_leave(guard);
    return vfork_child && vfork_child->is_vfork_child ? vfork_child : NULL;
}

static void begin_forked_child(void)
{
    clock_settle_in_namespace();
    Guard guard = guard_enter();
    // A signal handler may have got here first.
    if (!thread_generation.value || thread_is_vfork_child())
        lifecycle_after_fork();
    guard_leave(guard);
}

Thread *thread_find_slowly(void)
{
    bool is_child = thread_is_vfork_child();
    if (!thread_generation.value || (is_child && !local.shares_memory))
        begin_forked_child();
    else if (is_child)
        return find_vfork_child();
    guard_pass_gate();
    Thread *thread = local.owned;
    if (!thread || thread->generation != (thread_generation.value & ~GATE_BIT))
        return NULL;
    if (!local.spawning && !local.has_clone_vm_child)
        local.ready = thread;
    return thread;
}

void thread_refresh_name(Thread *thread)
{
    if (!thread->entry || thread->is_pooled)
        return;
    char path[48], name[sizeof thread->entry->name + 1] = "";
    format_text(path, sizeof path, "/proc/self/task/%u/comm", thread->tid);
    if (thread->tid == sys_call(SYS_gettid)) {
        sys_call(SYS_prctl, PR_GET_NAME, name);
    } else {
        long length = file_read_text(path, name, sizeof name);
        if (length <= 0)
            return;
        name[length - 1] = '\0';
    }
    memcpy(thread->entry->name, name, sizeof thread->entry->name);
}

static void free_thread(Thread *thread)
{
    free(thread->waits.trails);
    free(thread);
}

static void release(Thread **link)
{
    Thread *thread = *link;
    *link = thread->next;
    if (threads.next_to_check == &thread->next)
        threads.next_to_check = link;
    stream_close(&thread->stream);
    if (thread->waits.in_ledger)
        thread->waits.in_ledger->tid = 0;
    uint64_t most_apart = session_is_crowded() ? MOST_ENDED_APART_IF_CROWDED : MOST_ENDED_APART;
    if ((++threads.ended > most_apart || thread->is_pooled) && thread->entry) {
        thread->next = threads.pooled;
        threads.pooled = thread;
        return;
    }
    tallies_free(thread);
    free_thread(thread);
}

static bool has_ended(const Thread *thread)
{
    return sys_call(SYS_tgkill, thread->pid, thread->tid, 0) == -ESRCH;
}

static void release_some_ended(void)
{
    for (int i = 0; i < CHECKS_PER_START && threads.first; i++) {
        if (!threads.next_to_check || !*threads.next_to_check)
            threads.next_to_check = &threads.first;
        if (has_ended(*threads.next_to_check))
            release(threads.next_to_check);
        else
            threads.next_to_check = &(*threads.next_to_check)->next;
    }
}

static void release_all(bool (*is_chosen)(const Thread *))
{
    for (Thread **link = &threads.first; *link;)
        if (is_chosen(*link))
            release(link);
        else
            link = &(*link)->next;
}

void threads_release_ended(void)
{
    release_all(has_ended);
}

static bool is_our_vfork_child(const Thread *thread)
{
    return thread->is_vfork_child && thread->parent_tid == local.spawner_tid;
}

void threads_release_vfork_children(void)
{
    release_all(is_our_vfork_child);
}

static Thread *allocate(void)
{
    Thread *thread = threads.pooled;
    if (!thread)
        return calloc(1, sizeof *thread);
    threads.pooled = thread->next;
    ledger_pool_thread(thread->entry);
    tallies_restart_limits(thread);
    *thread = (Thread){.tallies = thread->tallies,
                       .tally_capacity = thread->tally_capacity,
                       .is_pooled = true,
                       .entry = thread->entry,
                       .entry_offset = thread->entry_offset,
                       .waits.in_ledger = thread->waits.in_ledger};
    return thread;
}

// Returns false if the inherited ledger has no thread yet.
static bool join_pool(Thread *thread)
{
    const LedgerBlock *block;
    for (uint64_t at = LEDGER_ALIGNMENT; !threads.pool_offset && (block = ledger_block_at(at));
         at += block->size)
        threads.pool_offset = block->kind == LEDGER_THREAD ? at : 0;
    thread->entry_offset = threads.pool_offset;
    thread->entry =
        threads.pool_offset ? (LedgerThread *)ledger_block_at(threads.pool_offset) : NULL;
    return thread->entry;
}

static void enter_in_ledger(Thread *thread)
{
    thread->is_pooled = ledger_is_inherited();
    if (thread->is_pooled && join_pool(thread))
        return;
    LedgerThread *entry = ledger_allocate(sizeof *entry, &thread->entry_offset);
    if (!entry)
        return;
    thread->entry = entry;
    entry->tid = thread->is_pooled ? 0 : thread->tid;
    entry->parent_tid = thread->is_pooled ? 0 : thread->parent_tid;
    entry->start_ns = thread->start_ns;
    thread_refresh_name(thread);
    ledger_publish(&entry->block, LEDGER_THREAD);
}

// A ledger that passes from process to process must not grow with each.
static void make_room_for_wait(Thread *thread)
{
    LedgerWait *wait = thread->waits.in_ledger;
    if (!wait && !ledger_is_inherited())
        wait = thread->waits.in_ledger = ledger_allocate(sizeof *wait, NULL);
    if (!wait)
        return;
    wait->start_ns = 0;
    wait->tid = thread->tid;
    ledger_publish(&wait->block, LEDGER_WAIT);
}

static Thread *add(uint32_t tid, uint32_t parent_tid, uint64_t birth_ns)
{
    Thread *thread = allocate();
    if (!thread)
        return NULL;
    thread->generation = thread_generation.value;
    thread->tid = thread->stream.tid = tid;
    thread->pid = sys_call(SYS_getpid);
    thread->parent_tid = parent_tid;
    thread->birth_ns = birth_ns;
    // An inherited ledger tells its processes apart by time.
    ledger_create();
    thread->start_ns = clock_read();
    if (!thread->entry)
        enter_in_ledger(thread);
    if (settings.wait_threshold_ns)
        make_room_for_wait(thread);
    if (!thread->is_pooled)
        records_begin(thread);
    thread->next = threads.first;
    threads.first = thread;
    return thread;
}

static void free_retired(bool (*is_chosen)(const Thread *))
{
    for (Thread **link = &threads.retired, *thread; (thread = *link);) {
        if (is_chosen(thread)) {
            *link = thread->next;
            free_thread(thread);
        } else {
            link = &thread->next;
        }
    }
}

static bool is_callers(const Thread *thread)
{
    return thread == local.owned;
}

Thread *thread_create(void)
{
    Guard guard = guard_enter_locked();
    // A signal handler may have got here first.
    Thread *thread = thread_find_slowly();
    if (!thread && hooks_are_armed) {
        bool is_vfork_child = thread_is_vfork_child();
        uint32_t tid = sys_call(SYS_gettid);
        Thread **namesake = link_to(tid);
        if (*namesake)
            release(namesake);
        release_some_ended();
        thread = is_vfork_child ? add(tid, local.spawner_tid, local.spawn_ns)
                                : add(tid, local.parent_tid, local.birth_ns);
        if (thread)
            thread->is_vfork_child = is_vfork_child;
        if (!is_vfork_child) {
            free_retired(is_callers);
            local.owned = thread;
        }
    }
    local.ready = NULL;
    guard_leave(guard);
    // No call of this thread was open, so none was held up.
    local.pause_ns = 0;
    return thread;
}

void thread_log_pause_now(Thread *thread)
{
    uint64_t start = local.pause_start_ns, duration = local.pause_ns;
    local.pause_ns = 0;
    if (duration >= SHORTEST_LOGGED_PAUSE_NS && start >= thread->start_ns &&
        thread_has_file(thread))
        records_write_line(thread, "%c %lu %lu", LINE_PAUSE, start, duration);
}

static uint32_t forking_tid(void)
{
    if (local.spawning)
        return local.spawner_tid;
    return local.owned ? local.owned->tid : 0;
}

// Leaves the files as they are, for they are the parent's.
static void forget_parents_threads(void)
{
    Local fresh = {.parent_tid = forking_tid(),
                   .birth_ns = local.spawning ? local.spawn_ns : clock_read()};
    for (Thread *thread = threads.first; thread; thread = thread->next)
        stream_abandon(&thread->stream, thread == local.owned && thread->stream.writing);
    uint64_t last_generation = threads.last_generation;
    memset(&threads, 0, sizeof threads);
    thread_generation.value = threads.last_generation = last_generation + 1;
    local = fresh;
}

static void share_files(void)
{
    for (const Thread *thread = threads.first; thread; thread = thread->next)
        folder_share_numbered(stream_file_prefix(), thread->tid);
    // An earlier program of this process may have left a file that this one will go on with.
    folder_share_numbered(stream_file_prefix(), sys_call(SYS_getpid));
}

static void forget_all(bool is_quiet)
{
    thread_generation.value = ++threads.last_generation;
    for (Thread *thread; (thread = threads.first);) {
        threads.first = thread->next;
        if (is_quiet) {
            stream_close(&thread->stream);
            tallies_free(thread);
            thread->next = threads.retired;
            threads.retired = thread;
        } else {
            thread->stream.error = ESTALE;
            thread->stream.retry_ns = UINT64_MAX;
            stream_abandon(&thread->stream, true);
        }
    }
    for (Thread *thread; (thread = threads.pooled); free_thread(thread)) {
        threads.pooled = thread->next;
        tallies_free(thread);
    }
    free_retired(has_ended);
    threads.next_to_check = NULL;
    threads.ended = threads.pool_offset = 0;
}

const Component threads_component = {.prepare = begin_generation,
                                     .share = share_files,
                                     .finish = forget_all,
                                     .after_fork = forget_parents_threads};
