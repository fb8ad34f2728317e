#include "launcher/drain/drain.h"

#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/cli/command.h"
#include "common/format/binary.h"
#include "launcher/drain/file_sink.h"
#include "launcher/drain/reader.h"
#include "launcher/drain/segment.h"

enum {
    // Each round has a cost of its own, but the part of the pool in use should fit the caches.
    WORDS_IN_ROUND = 4 * POOL_CHUNK_WORDS,
    BUSY_NAP_US = 1000,
    USUAL_NAP_US = 10000,
    IDLE_NAP_US = 40000,
    DEATH_CHECK_US = 100000,
    SPARE_CHUNKS = 64,
    // A thread that makes a call after this long has seen that the pool is closing.
    CLOSING_US = (1 << BINARY_LEAVE_BITS) / 1000 + 5000,
};

struct Drain {
    DrainRequest request;
    GThread *thread;
    GAsyncQueue *started;
    Pool *pool; // NULL if it could not be made
    PoolAddress address;
    GError *error;
    bool is_finishing;
};

static void nap(Pool *pool, uint32_t rings_heard, long us)
{
    syscall(SYS_futex, &pool->doorbell, FUTEX_WAIT, rings_heard,
            &(struct timespec){.tv_nsec = 1000 * us});
}

// Threads take the lowest free chunks. The kernel allocates a page for whoever touches it first,
// and that should not be the program.
static void allocate_ahead(const Pool *pool, size_t *allocated)
{
    size_t in_use = *allocated;
    while (in_use && !__atomic_load_n(&pool->owners[in_use - 1], __ATOMIC_RELAXED))
        in_use--;
    for (; *allocated < MIN(2 * in_use + SPARE_CHUNKS, POOL_CHUNKS); ++*allocated)
        pool_touch_chunk(pool, *allocated);
}

static long choose_nap(Round round, int64_t elapsed_us)
{
    if (!round.words)
        return round.open_lanes ? IDLE_NAP_US : USUAL_NAP_US;
    return CLAMP(elapsed_us * WORDS_IN_ROUND / (int64_t)round.words, BUSY_NAP_US, USUAL_NAP_US);
}

// A flight recorder makes no record file itself. Returns whether it has told.
static bool tell_of_own_files(const Output *output)
{
    if (!output_session(output)->state.files_made[COUNTED_RECORDS])
        return false;
    command_message("some threads have no place in record's shared memory, so --keep and --ring do "
                    "not apply to them: they write every call to files of their own");
    return true;
}

static void run_until_finishing(Drain *drain, PoolReader *reader, const Output *output)
{
    size_t allocated = 0;
    bool may_have_own_files = !drain->request.make_sink;
    for (int64_t checked_us = 0, last_us = g_get_monotonic_time();;) {
        allocate_ahead(drain->pool, &allocated);
        uint32_t rings = __atomic_load_n(&drain->pool->doorbell, __ATOMIC_SEQ_CST);
        may_have_own_files = may_have_own_files || tell_of_own_files(output);
        if (__atomic_load_n(&drain->is_finishing, __ATOMIC_SEQ_CST))
            return;
        int64_t now_us = g_get_monotonic_time();
        bool looks_for_dead = now_us - checked_us >= DEATH_CHECK_US;
        checked_us = looks_for_dead ? now_us : checked_us;
        Round round = pool_reader_run_round(reader, looks_for_dead);
        nap(drain->pool, rings, choose_nap(round, now_us - last_us));
        last_us = now_us;
    }
}

static void close_pool(Pool *pool, PoolReader *reader)
{
    __atomic_store_n(&pool->is_closing, true, __ATOMIC_SEQ_CST);
    for (int64_t deadline_us = g_get_monotonic_time() + CLOSING_US;;) {
        uint32_t rings = __atomic_load_n(&pool->doorbell, __ATOMIC_SEQ_CST);
        bool is_last = g_get_monotonic_time() > deadline_us;
        if (!pool_reader_run_round(reader, true).open_lanes || is_last)
            return;
        nap(pool, rings, USUAL_NAP_US);
    }
}

static void *run(void *argument)
{
    Drain *drain = argument;
    const DrainRequest *request = &drain->request;
    drain->pool = segment_create(request, &drain->address, &drain->error);
    Output *output = drain->pool ? output_new(request->options->folder) : NULL;
    g_async_queue_push(drain->started, drain);
    if (!output)
        return NULL;
    // Such a thread does not take the CPU from a running one when it wakes up.
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    Sink *sink = request->make_sink ? request->make_sink(request->options) : file_sink_new(output);
    PoolReader *reader = pool_reader_new(drain->pool, output, sink);
    run_until_finishing(drain, reader, output);
    close_pool(drain->pool, reader);
    pool_reader_finish(reader);
    output_free(output);
    // The kernel does that too, unless the program has overwritten the word.
    __atomic_store_n(&drain->pool->drain, FUTEX_OWNER_DIED, __ATOMIC_RELEASE);
    return NULL;
}

Drain *drain_start(const DrainRequest *request, GError **error)
{
    const Settings *settings = &request->options->settings;
    if (settings->shuns_pool)
        return NULL;
    g_autoptr(Drain) drain = g_new0(Drain, 1);
    drain->request = *request;
    g_autoptr(GAsyncQueue) started = drain->started = g_async_queue_new();
    // Signals are for the main thread.
    sigset_t all, inherited;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &inherited);
    drain->thread = g_thread_try_new("drain", run, drain, error);
    pthread_sigmask(SIG_SETMASK, &inherited, NULL);
    if (!drain->thread)
        return NULL;
    g_async_queue_pop(started);
    if (drain->pool)
        return g_steal_pointer(&drain);
    g_propagate_error(error, drain->error);
    return NULL;
}

char **drain_export(const Drain *drain, char **environment)
{
    if (!drain)
        return environment;
    // What the processes write themselves cannot be dropped, so it must be kept from growing.
    uint64_t ring_size = drain->request.options->keep.ring_size;
    if (ring_size != UNLIMITED) {
        g_autofree char *size = g_strdup_printf("%" PRIu64, ring_size / 2);
        environment = g_environ_setenv(environment, "RECORD_MAX_SIZE", size, true);
    }
    g_autofree char *value =
        g_strdup_printf("%" PRIu64, drain->address.key << 32 | (uint32_t)drain->address.id);
    return g_environ_setenv(environment, "RECORD_POOL", value, true);
}

void drain_finish(Drain *drain)
{
    if (!drain)
        return;
    __atomic_store_n(&drain->is_finishing, true, __ATOMIC_SEQ_CST);
    if (drain->pool) {
        __atomic_add_fetch(&drain->pool->doorbell, 1, __ATOMIC_SEQ_CST);
        syscall(SYS_futex, &drain->pool->doorbell, FUTEX_WAKE, 1);
    }
    if (drain->thread)
        g_thread_join(drain->thread);
    if (drain->pool)
        shmdt(drain->pool);
    g_free(drain);
}
