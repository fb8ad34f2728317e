#include "collector/output/lanes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <time.h>

#include "collector/output/ledger.h"
#include "collector/output/session.h"
#include "collector/runtime/settings.h"
#include "collector/system/file.h"
#include "collector/system/message.h"
#include "collector/system/pages.h"
#include "collector/system/syscall.h"

enum { CHUNK_SIZE = 8 * POOL_CHUNK_WORDS, PATIENCE_NS = 250000000, NAP_NS = 2000000 };

Pool *lanes_pool;

static LanesProcess process;

static struct {
    PoolAddress address;
    uint32_t hook_list;
    bool has_disowned;
    bool is_ending;
} use;

const LanesProcess *lanes_process(void)
{
    return &process;
}

bool lanes_are_in_use(void)
{
    const Pool *pool = lanes_pool;
    return pool && !use.has_disowned && !pool_drain_is_gone(pool) &&
           !__atomic_load_n(&pool->is_closing, __ATOMIC_RELAXED);
}

// Hurries the drain, and sleeps until it has got past `seen`. Returns false after the deadline.
static bool await_progress(uint32_t seen, uint64_t deadline_ns)
{
    Pool *pool = lanes_pool;
    if (clock_read_system(CLOCK_MONOTONIC) > deadline_ns)
        return false;
    __atomic_store_n(&pool->has_waiters, true, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&pool->doorbell, 1, __ATOMIC_SEQ_CST);
    sys_call(SYS_futex, &pool->doorbell, FUTEX_WAKE, 1);
    sys_call(SYS_futex, &pool->progress, FUTEX_WAIT, seen, &(struct timespec){.tv_nsec = NAP_NS});
    return true;
}

static uint32_t read_progress(void)
{
    return __atomic_load_n(&lanes_pool->progress, __ATOMIC_ACQUIRE);
}

static uint64_t find_deadline(void)
{
    return clock_read_system(CLOCK_MONOTONIC) + PATIENCE_NS;
}

void lanes_await(bool (*is_done)(uint32_t argument), uint32_t argument)
{
    for (uint64_t deadline_ns = find_deadline();;) {
        uint32_t seen = read_progress();
        if (is_done(argument) || !await_progress(seen, deadline_ns))
            return;
    }
}

bool lane_claim(Lane *lane, uint32_t tid)
{
    Pool *pool = lanes_pool;
    uint64_t serial = __atomic_add_fetch(&pool->last_serial, 1, __ATOMIC_RELAXED);
    for (PoolLane *next = pool->lanes; next < pool->lanes + POOL_LANES; next++) {
        if (next->status ||
            !__sync_bool_compare_and_swap(&next->status, 0, lane_status(serial, LANE_CLAIMED)))
            continue;
        next->process = process.serial;
        next->process_pid = process.pid;
        next->pid = sys_call(SYS_getpid);
        next->tid = tid;
        next->pid_namespace = process.pid_namespace;
        next->ends_in_order = use.is_ending;
        next->ledger = ledger_number();
        next->format = settings.format;
        next->writing_from = POOL_NOT_WRITING;
        __atomic_store_n(&next->hook_list, use.hook_list, __ATOMIC_SEQ_CST);
        *lane = (Lane){next, serial};
        return true;
    }
    return false;
}

void lane_publish(Lane lane, uint64_t start_ns)
{
    if (!lane.shared)
        return;
    lane.shared->start_ns = start_ns;
    session_count_pooled(1);
    lane.shared->is_counted = true;
    __atomic_store_n(&lane.shared->status, lane_status(lane.serial, LANE_OPEN), __ATOMIC_RELEASE);
}

// Takes the lowest that are free, so that few pages are in use. Returns the first, or -1.
static int take_chunks(uint16_t owner, uint32_t span)
{
    uint16_t *owners = lanes_pool->owners;
    for (uint32_t first = 0, got; first + span <= POOL_CHUNKS; first += got + 1) {
        for (got = 0; got < span; got++)
            if (owners[first + got] ||
                !__sync_bool_compare_and_swap(&owners[first + got], 0, owner))
                break;
        if (got == span)
            return (int)first;
        for (uint32_t i = 0; i < got; i++)
            __atomic_store_n(&owners[first + i], 0, __ATOMIC_RELEASE);
    }
    return -1;
}

// Returns the index of the first chunk, or -errno.
static int await_chunks(Lane lane, uint32_t span, bool is_patient)
{
    for (uint64_t deadline_ns = 0;;) {
        if (!lane.shared || !lanes_are_in_use())
            return -ESHUTDOWN;
        int fault = __atomic_load_n(&lanes_pool->fault, __ATOMIC_RELAXED);
        if (fault)
            return fault > 0 && fault <= EHWPOISON ? -fault : -EIO;
        uint32_t seen = read_progress();
        int first = take_chunks(1 + (lane.shared - lanes_pool->lanes), span);
        if (first >= 0)
            return first;
        deadline_ns = deadline_ns ?: find_deadline();
        if (!is_patient || !await_progress(seen, deadline_ns))
            return -ENOBUFS;
    }
}

long lane_extend(Lane lane, const char *last, const char *cursor, size_t *size, bool is_patient)
{
    size_t span = (*size + CHUNK_SIZE - 1) / CHUNK_SIZE;
    int index = span <= POOL_LONGEST_SPAN ? await_chunks(lane, span, is_patient) : -ESHUTDOWN;
    if (index < 0)
        return index;
    Pool *pool = lanes_pool;
    pool->chunks[index] = (PoolChunk){.span = span, .taken_ns = clock_read()};
    char *start = (char *)pool->words + (size_t)index * CHUNK_SIZE;
    *size = span * CHUNK_SIZE;
    // Now, in a pause that is logged, and not in the middle of some call.
    pool_touch_chunk(pool, index);
    if (!last) {
        lane.shared->position = (PoolPosition){.chunk = index}.bits;
        return (long)start;
    }
    PoolChunk *full = &pool->chunks[(last - (char *)pool->words) / CHUNK_SIZE];
    full->used = (cursor - last) / 8;
    __atomic_store_n(&full->next, index + 1, __ATOMIC_RELEASE);
    return (long)start;
}

static bool close_shared(PoolLane *lane, uint64_t serial)
{
    return __sync_bool_compare_and_swap(&lane->status, lane_status(serial, LANE_OPEN),
                                        lane_status(serial, LANE_CLOSED));
}

static void await_end(const PoolLane *lane, uint64_t serial, uint64_t deadline_ns)
{
    for (;;) {
        uint32_t seen = read_progress();
        if (__atomic_load_n(&lane->status, __ATOMIC_ACQUIRE) != lane_status(serial, LANE_CLOSED) ||
            pool_drain_is_gone(lanes_pool) || !await_progress(seen, deadline_ns))
            return;
    }
}

void lane_close(Lane *lane, bool awaits)
{
    PoolLane *shared = __atomic_exchange_n(&lane->shared, NULL, __ATOMIC_RELAXED);
    if (!shared)
        return;
    __atomic_store_n(&shared->ends_in_order, true, __ATOMIC_RELAXED);
    if (!close_shared(shared, lane->serial))
        __sync_bool_compare_and_swap(&shared->status, lane_status(lane->serial, LANE_CLAIMED), 0);
    else if (awaits)
        await_end(shared, lane->serial, find_deadline());
}

// Returns the lane's serial number, or 0 if it is not ours.
static uint64_t serial_if_ours(const PoolLane *lane)
{
    uint64_t status = __atomic_load_n(&lane->status, __ATOMIC_ACQUIRE);
    return status % LANE_STATES >= LANE_OPEN && lane->process == process.serial
               ? status / LANE_STATES
               : 0;
}

bool lane_is_ours(const PoolLane *lane)
{
    return serial_if_ours(lane);
}

void lanes_set_ending(bool is_ending)
{
    use.is_ending = is_ending;
    for (size_t i = 0; lanes_pool && i < POOL_LANES; i++)
        if (lane_is_ours(&lanes_pool->lanes[i]))
            __atomic_store_n(&lanes_pool->lanes[i].ends_in_order, is_ending, __ATOMIC_RELEASE);
}

void lanes_close_all(void)
{
    lanes_set_ending(true);
    Pool *pool = lanes_pool;
    uint64_t deadline_ns = find_deadline();
    for (size_t i = 0; pool && i < POOL_LANES; i++)
        close_shared(&pool->lanes[i], serial_if_ours(&pool->lanes[i]));
    for (size_t i = 0; pool && i < POOL_LANES; i++)
        await_end(&pool->lanes[i], serial_if_ours(&pool->lanes[i]), deadline_ns);
}

void lane_settle(PoolLane *lane)
{
    if (__atomic_exchange_n(&lane->is_counted, false, __ATOMIC_RELAXED))
        session_count_pooled(-1);
}

void lanes_set_hook_list(uint32_t number)
{
    __atomic_store_n(&use.hook_list, number, __ATOMIC_SEQ_CST);
    for (size_t i = 0; lanes_pool && i < POOL_LANES; i++) {
        PoolLane *lane = &lanes_pool->lanes[i];
        if (__atomic_load_n(&lane->status, __ATOMIC_SEQ_CST) && lane->process == process.serial)
            __atomic_store_n(&lane->hook_list, number, __ATOMIC_SEQ_CST);
    }
}

void lanes_disown_chunks(void)
{
    if (!use.has_disowned)
        pages_disown(lanes_pool->words, sizeof lanes_pool->words);
    use.has_disowned = true;
}

// From outside our PID namespace, the drain cannot see that a process has gone without closing its
// lanes. One with our id has been replaced.
static void close_for_ended(void)
{
    for (PoolLane *lane = lanes_pool->lanes; lane < lanes_pool->lanes + POOL_LANES; lane++) {
        uint64_t status = __atomic_load_n(&lane->status, __ATOMIC_ACQUIRE);
        uint32_t pid = lane->pid;
        if (status % LANE_STATES == LANE_OPEN && lane->pid_namespace == process.pid_namespace &&
            (pid == process.pid || sys_call(SYS_tgkill, pid, pid, 0) == -ESRCH))
            close_shared(lane, status / LANE_STATES);
    }
}

static void begin_process(void)
{
    use.is_ending = false;
    if (!lanes_pool)
        return;
    process.serial = __atomic_add_fetch(&lanes_pool->last_serial, 1, __ATOMIC_RELAXED);
    process.pid = sys_call(SYS_getpid);
    process.pid_namespace = session_pid_namespace();
    process.is_visible =
        process.pid_namespace && process.pid_namespace == lanes_pool->pid_namespace;
    if (process.pid_namespace && !process.is_visible)
        close_for_ended();
}

// The program needs its address space more than we do.
static bool has_address_space(void)
{
    struct rlimit limit = {0};
    sys_call(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit);
    return limit.rlim_cur >= (uint64_t)4 << 30;
}

void lanes_attach(PoolAddress address)
{
    struct shmid_ds segment = {0};
    if (lanes_pool || settings.shuns_pool || !address.key || !has_address_space() ||
        sys_call(SYS_shmctl, address.id, IPC_STAT, &segment) != 0 ||
        segment.shm_segsz != sizeof(Pool))
        return;
    long start = sys_call(SYS_shmat, address.id, NULL, 0);
    if (sys_failed(start))
        return;
    Pool *pool = (Pool *)start;
    if (pool->key != address.key || pool->version != POOL_VERSION || pool_drain_is_gone(pool) ||
        !file_same(file_identity_at(AT_FDCWD, settings.folder),
                   (FileIdentity){pool->folder_device, pool->folder_inode})) {
        sys_call(SYS_shmdt, start);
        return;
    }
    sys_call(SYS_madvise, start, sizeof(Pool), MADV_DONTDUMP);
    // They are used through views (mirror.h). So mlockall takes no memory for the rest.
    pages_protect(pool->mirrors.units, sizeof pool->mirrors.units, PROT_NONE);
    use.address = address;
    lanes_pool = pool;
}

void lanes_detach(void)
{
    if (lanes_pool)
        pages_free(lanes_pool, sizeof(Pool));
    lanes_pool = NULL;
}

void lanes_hand_over(uint32_t user)
{
    struct shmid_ds segment = {0};
    if (!lanes_pool || sys_call(SYS_shmctl, use.address.id, IPC_STAT, &segment) != 0 ||
        segment.shm_segsz != sizeof(Pool))
        return;
    segment.shm_perm.uid = user;
    sys_call(SYS_shmctl, use.address.id, IPC_SET, &segment);
}

static void detach_if_foreign(void)
{
    uint64_t recording = session->header.realtime_origin_ns;
    if (lanes_pool && !__sync_bool_compare_and_swap(&lanes_pool->recording, 0, recording) &&
        lanes_pool->recording != recording)
        lanes_detach();
}

static void join(void)
{
    process = (LanesProcess){0};
    use.hook_list = 0;
    use.has_disowned = false;
    if (!settings.folder)
        return;
    detach_if_foreign();
    lanes_attach(session->pool);
    detach_if_foreign();
    if (lanes_pool)
        session->pool = use.address;
    else if (settings.pool.key)
        message_progress("record's pool is out of reach, so threads write their own files");
    begin_process();
}

static void leave(bool is_quiet)
{
    if (!lanes_pool)
        return;
    use.has_disowned = true;
    if (is_quiet)
        lanes_detach();
    else
        pages_disown(lanes_pool, sizeof(Pool));
}

const Component lanes_component = {.prepare = join, .finish = leave, .after_fork = begin_process};
