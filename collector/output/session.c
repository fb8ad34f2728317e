#include "collector/output/session.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <time.h>

#include "collector/output/folder.h"
#include "collector/output/lanes.h"
#include "collector/output/mirror.h"
#include "collector/output/overflow.h"
#include "collector/output/presence.h"
#include "collector/output/reach.h"
#include "collector/runtime/settings.h"
#include "collector/system/file.h"
#include "collector/system/format.h"
#include "collector/system/message.h"
#include "collector/system/names.h"
#include "collector/system/pages.h"
#include "collector/system/syscall.h"
#include "common/format/files.h"
#include "common/format/liveness.h"

// A recording is crowded when its ledgers take this much, or this share of the budget.
enum { CROWDED_SIZE = 8 << 20, CROWDED_SHARE = 16 };
enum { LOCK_PATIENCE_MS = 1000 };

Session *session;
static Session *previous;
static uint32_t pid_namespace;

Session *session_to_change(void)
{
    mirror_follow();
    return session;
}

// Returns the address of the mapping, or -errno. Where locks do not work, beacons stand in.
static long map_and_hold(int descriptor)
{
    if (file_lock(descriptor, LOCK_SH, LOCK_PATIENCE_MS) == -EWOULDBLOCK)
        return -EWOULDBLOCK;
    return file_map(descriptor, 0, sizeof(Session));
}

// Takes the descriptor over.
static void enter(Session *mapped, int descriptor)
{
    session = mapped;
    reach_set_anchor(descriptor);
    presence_begin(&session->header, &session->state);
}

typedef enum { JOINED, FINISHED, FOREIGN, LOCKED, UNDECIDED } Joining;

static bool is_ancestors(const Session *found)
{
    return settings.session_token &&
           strncmp(found->token, settings.session_token, sizeof found->token) == 0;
}

// Returns the address of the file's mapping or of its mirror, or -errno.
static long map_existing(int descriptor, bool *is_mirror)
{
    // A child that was given an environment of its own finds the pool through the session.
    PoolAddress pool = {0};
    sys_call(SYS_pread64, descriptor, &pool, sizeof pool, offsetof(Session, pool));
    lanes_attach(pool);
    long address = file_map(descriptor, 0, sizeof(Session));
    if (sys_failed(address))
        return address;
    *is_mirror = mirror_has_session(file_identity(descriptor)) &&
                 mirror_view_session((void *)address, sizeof(Session));
    if (*is_mirror || sys_call(SYS_lseek, descriptor, 0, SEEK_END) == sizeof(Session))
        return address;
    pages_free((void *)address, sizeof(Session));
    return -EINVAL;
}

// A process without the mirror has the others come back to the file. If they do not, as `record`
// is gone and they are idle, the file is taken as it is.
static void ask_for_file(Session *found)
{
    __sync_bool_compare_and_swap(&found->place, SESSION_IN_POOL, SESSION_WANTED_IN_FILE);
    for (int waited = 0; waited < LOCK_PATIENCE_MS; waited++, file_wait_a_millisecond())
        if (__atomic_load_n(&found->place, __ATOMIC_ACQUIRE) == SESSION_IN_FILE)
            return;
    __atomic_store_n(&found->place, SESSION_IN_FILE, __ATOMIC_RELEASE);
}

static Joining join(int descriptor)
{
    Liveness by_lock = liveness_by_lock(descriptor);
    bool is_mirror = false;
    long address = map_existing(descriptor, &is_mirror);
    if (sys_failed(address))
        return by_lock == LIVENESS_LIVE ? FOREIGN : FINISHED;

    Session *found = (Session *)address;
    bool is_usable = found->header.version == SESSION_VERSION && found->size == sizeof *found &&
                     liveness_is_this_boot(&found->header);
    Liveness liveness = liveness_judge(by_lock, descriptor, &found->header, &found->state);
    bool joins = is_usable && (liveness == LIVENESS_LIVE || is_ancestors(found));
    if (joins && file_lock(descriptor, LOCK_SH, LOCK_PATIENCE_MS) != -EWOULDBLOCK) {
        if (!is_mirror)
            ask_for_file(found);
        enter(found, descriptor);
        clock_join(&found->header, &found->clock);
        return JOINED;
    }
    mirror_unmap(found, sizeof *found, pages_free);
    if (joins)
        return LOCKED;
    return liveness == LIVENESS_LIVE      ? FOREIGN
           : liveness == LIVENESS_UNKNOWN ? UNDECIDED
                                          : FINISHED;
}

static void describe(Session *created)
{
    SessionHeader *header = &created->header;
    struct utsname system = {0};
    sys_call(SYS_uname, &system);
    format_text(header->host, sizeof header->host, "%s", system.nodename);
    liveness_read_boot_id(header->boot_id);
    header->version = SESSION_VERSION;
    header->format = settings.format;
    header->realtime_origin_ns = clock_read_system(CLOCK_REALTIME);
    clock_create(header, &created->clock);
    created->size = sizeof *created;
    format_text(created->token, sizeof created->token, "%lx", header->realtime_origin_ns);
    created->first_pid = sys_call(SYS_getpid);
    created->writers.budget = settings.max_size;
    created->writers.spent =
        disk_cost_of_file(sizeof *created) + disk_cost_of_file(1); // the folder
    memcpy(created->writers.magic, SESSION_WRITERS_MAGIC, sizeof created->writers.magic);
    memcpy(header->magic, SESSION_MAGIC, sizeof header->magic);
}

// Others must find the file complete as soon as the folder is unlocked.
static void begin_mirroring(Session *created)
{
    created->pool = settings.pool;
    created->place = SESSION_IN_POOL;
    mirrors_count_session(&lanes_pool->mirrors, true);
    int descriptor = folder_open(FILE_SESSION, 0);
    if (descriptor >= 0) {
        file_write_at(descriptor, 0, created, sizeof *created);
        sys_call(SYS_close, descriptor);
    }
    ClockWords clock = {offsetof(Session, clock.segments[0].span), sizeof(ClockSegment),
                        CLOCK_SEGMENTS};
    mirror_begin(offsetof(Session, place), clock, created->overflow_size);
}

static long create(void)
{
    if (file_size_limit() < sizeof(Session))
        return -EFBIG;
    int descriptor = folder_open(FILE_SESSION, O_CREAT | O_EXCL);
    if (descriptor < 0)
        return descriptor;
    long result = file_append_filler(descriptor, 0, sizeof(Session));
    bool uses_beacons = !presence_mapping_keeps_lock();
    if (result >= 0)
        result = map_and_hold(descriptor);
    if (sys_failed(result)) {
        sys_call(SYS_close, descriptor);
        return result;
    }
    Session *created = (Session *)result;
    bool is_mirror = mirror_can_begin() && mirror_view_session(created, sizeof *created);
    FileIdentity identity = file_identity(descriptor);
    created->state.device = identity.device;
    created->state.inode = identity.inode;
    created->state.uses_beacons = uses_beacons;
    memcpy(created->state.magic, SESSION_STATE_MAGIC, sizeof created->state.magic);
    describe(created);
    enter(created, descriptor);
    overflow_create();
    if (is_mirror)
        begin_mirroring(created);
    return 0;
}

static bool start_locked(Problem *problem)
{
    static const char *const refusals[] = {
        [FOREIGN] = "is being written by another host or another release of librecord; give each "
                    "its own RECORD_OUT_DIR",
        [LOCKED] = "cannot be joined, as another program keeps its " FILE_SESSION " file locked",
        [UNDECIDED] = "may still be being written, which cannot be told from here; move it away, "
                      "or set another RECORD_OUT_DIR",
    };
    int descriptor = folder_open(FILE_SESSION, 0);
    if (descriptor >= 0) {
        Joining outcome = join(descriptor);
        if (outcome == JOINED)
            return true;
        sys_call(SYS_close, descriptor);
        if (outcome != FINISHED)
            return problem_set(problem, "%s %s", settings.folder, refusals[outcome]);
    } else if (descriptor != -ENOENT) {
        return problem_set(problem, "cannot open %s/" FILE_SESSION ": %s", settings.folder,
                           descriptor == -EPERM ? "not a regular file with a single name"
                                                : strerror(-descriptor));
    }
    if (!folder_set_aside(problem))
        return false;
    long result = create();
    return result == 0 || problem_set(problem, "cannot record into %s: %s", settings.folder,
                                      strerror((int)-result));
}

static bool start_in_memory(Problem *problem)
{
    Session *created = pages_allocate(sizeof *created);
    if (!created)
        return problem_set(problem, "out of memory");
    describe(created);
    session = created;
    return true;
}

// Without /proc, a child is known to be in its parent's namespace if it can see its parent. Any
// other process passes for the first of a namespace, under a number that no inode of one has.
static void find_pid_namespace(void)
{
    uint32_t found = file_identity_at(AT_FDCWD, "/proc/self/ns/pid").inode;
    if (found || sys_call(SYS_getppid) == 0)
        pid_namespace = found;
    pid_namespace = pid_namespace ?: session_new_file_number();
}

uint32_t session_pid_namespace(void)
{
    return pid_namespace;
}

bool session_start(Problem *problem)
{
    previous = session;
    lanes_pool = NULL;
    pid_namespace = 0;
    if (!settings.folder)
        return start_in_memory(problem);
    if (!folder_start(settings.folder, problem))
        return false;
    lanes_attach(settings.pool);
    int lock = folder_lock();
    bool started;
    if (lock == -EWOULDBLOCK) {
        started =
            problem_set(problem, "another process keeps %s/" FILE_LOCK " locked", settings.folder);
    } else if (lock < 0) {
        started =
            problem_set(problem, "cannot record into %s: %s", settings.folder, strerror(-lock));
    } else {
        started = start_locked(problem);
        folder_unlock(lock);
    }
    if (started) {
        find_pid_namespace();
    } else {
        lanes_detach();
        folder_stop();
    }
    return started;
}

static void share(void)
{
    folder_share(FILE_SESSION);
}

static void finish(bool is_quiet)
{
    if (is_quiet && previous) {
        pages_free(previous, sizeof *previous);
        previous = NULL;
    }
    presence_end();
    // A thread may still be reading the clock.
    mirror_unmap(session, sizeof *session, pages_disown);
    folder_stop();
}

static void restart_after_fork(void)
{
    mirror_follow();
    presence_restart_after_fork();
    if (hooks_are_armed && settings.folder)
        find_pid_namespace();
}

const Component session_component = {
    .share = share, .finish = finish, .after_fork = restart_after_fork};

uint32_t session_new_file_number(void)
{
    return __atomic_add_fetch(&session_to_change()->writers.last_file_number, 1, __ATOMIC_RELAXED);
}

void session_count_file(CountedFiles kind)
{
    __atomic_add_fetch(&session_to_change()->state.files_made[kind], 1, __ATOMIC_RELEASE);
}

void session_forget_file(CountedFiles kind, uint64_t size)
{
    __atomic_sub_fetch(&session_to_change()->state.files_made[kind], 1, __ATOMIC_RELEASE);
    session_refund(disk_cost_of_file(size));
}

bool session_is_crowded(void)
{
    uint64_t spent = __atomic_load_n(&session->spent_on_ledgers, __ATOMIC_RELAXED);
    return settings.folder &&
           (spent >= CROWDED_SIZE || spent >= session->writers.budget / CROWDED_SHARE);
}

bool session_spend(Spending purpose, uint64_t bytes)
{
    if (!disk_budget_spend(&session_to_change()->writers, purpose, bytes))
        return false;
    // A ring cannot drop the journals of ended processes either.
    if (purpose == SPEND_ON_LEDGER || lanes_have_ring())
        __atomic_add_fetch(&session->spent_on_ledgers, bytes, __ATOMIC_RELAXED);
    return true;
}

void session_refund(uint64_t bytes)
{
    disk_budget_refund(&session_to_change()->writers, bytes);
}

long session_extend_file(Spending purpose, int descriptor, uint64_t old_size, size_t added)
{
    if (old_size + added > file_size_limit())
        return -EFBIG;
    uint64_t cost = disk_cost_of_growth(old_size, added);
    if (!session_spend(purpose, cost))
        return -EDQUOT;
    // The drain will put back what a truncation has taken.
    if (mirror_is_on() && (uint64_t)sys_call(SYS_lseek, descriptor, 0, SEEK_END) < old_size)
        sys_call(SYS_ftruncate, descriptor, old_size);
    long result = file_append_filler(descriptor, 0, added);
    if (result >= 0)
        result = (uint64_t)result == old_size ? file_map(descriptor, old_size, added) : -ESTALE;
    if (sys_failed(result)) {
        sys_call(SYS_ftruncate, descriptor, old_size);
        session_refund(cost);
    } else if (!old_size) {
        session_count_file(purpose == SPEND_ON_LEDGER ? COUNTED_LEDGERS : COUNTED_JOURNALS);
    }
    return result;
}

void session_report_fault(int error)
{
    if (!settings.folder ||
        __atomic_exchange_n(&session->writers.has_told_fault, true, __ATOMIC_RELAXED))
        return;
    if (error == EDQUOT && session->writers.budget != UNLIMITED && lanes_have_ring())
        message_problem("the files that --ring cannot drop have used up their half of it; calls "
                        "are still counted");
    else if (error == EDQUOT && session->writers.budget != UNLIMITED)
        message_problem("the recording has reached RECORD_MAX_SIZE; calls are still counted");
    else if (error == ENOBUFS)
        message_problem("record does not keep up, or is stopped; calls that are not written are "
                        "still counted");
    else if (error == ENOENT && reach_is_cut_off())
        message_problem("%s lies outside the program's new root; calls that are not written are "
                        "still counted",
                        settings.folder);
    else
        message_problem("cannot write in %s: %s; calls that are not written are still counted",
                        settings.folder, strerror(error));
}

void session_count_lost_call(void)
{
    __atomic_add_fetch(&session_to_change()->header.lost_calls, 1, __ATOMIC_RELAXED);
}

void session_count_pooled(int change)
{
    __atomic_add_fetch(&session_to_change()->writers.pooled_threads, change, __ATOMIC_RELAXED);
}

bool session_is_ours(void)
{
    return session->first_pid == sys_call(SYS_getpid);
}

bool session_mark(Mark mark, const char *name)
{
    enum { MOST_PROBES = 64 };
    uint32_t digest = name_hash(name) >> 32 | 1;
    for (uint32_t probe = 0; probe < MOST_PROBES; probe++) {
        uint32_t *entry = &session_to_change()->marks[mark][(digest / 2 + probe) % SESSION_MARKS];
        uint32_t found = __sync_val_compare_and_swap(entry, 0, digest);
        if (found == 0 || found == digest)
            return found;
    }
    return true;
}
