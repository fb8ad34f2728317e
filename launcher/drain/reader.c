#include "launcher/drain/reader.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/cli/command.h"
#include "launcher/drain/batch.h"
#include "launcher/drain/mirrors.h"
#include "launcher/drain/streams.h"

#define READ_ONCE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define TELL(sink, event, of) ((sink)->event ? (sink)->event(sink, of) : (void)0)

// A signal handler that has interrupted a write gets this long to return, or this many chunks to
// fill. It may have jumped out for good.
enum { HOLE_PATIENCE_US = G_USEC_PER_SEC, HOLE_PATIENCE_CHUNKS = 64, MOST_HELD_CHUNKS = 4 };
enum { NS_PER_US = 1000 };

// A chunk with a hole that was given up. It is not used again while a writer may come back to it.
typedef struct {
    uint32_t chunk;
    uint32_t hole; // the word
} HeldChunk;

typedef struct {
    PoolLane *shared;
    uint64_t serial;
    uint32_t pid; // 0 if it means nothing here
    StreamState *stream;
    PoolPosition at;
    bool has_ended; // its thread writes no more
    bool is_damaged;
    int64_t hole_since_us; // 0 unless it is waiting at one
    HeldChunk held[MOST_HELD_CHUNKS];
    unsigned held_count;
    bool holds_current;
} LaneReader;

struct PoolReader {
    Pool *pool;
    Output *output;
    Sink *sink;
    bool is_sink_counted; // in the session's `pooled_threads`, as it holds records back
    HookLists *hook_lists;
    MirrorWriter *mirrors;
    GHashTable *processes; // by serial number
    GPtrArray *lanes;      // of LaneReader, the oldest first
    bool is_known[POOL_LANES];
    GArray *copy;
    // CLOCK_MONOTONIC at the recording's time 0, or a little later. The program may be in another
    // time namespace, so it is learned from when chunks are seen.
    int64_t origin_ns;
    uint64_t drained_ns;
    bool has_told_of_damage;
};

PoolReader *pool_reader_new(Pool *pool, Output *output, Sink *sink)
{
    PoolReader *reader = g_new(PoolReader, 1);
    *reader = (PoolReader){
        .pool = pool,
        .output = output,
        .sink = sink,
        .hook_lists = hook_lists_new(output),
        .processes = g_hash_table_new(g_int64_hash, g_int64_equal),
        .lanes = g_ptr_array_new(),
        .copy = g_array_new(false, false, sizeof(uint64_t)),
        .origin_ns = G_MAXINT64,
    };
    reader->mirrors = mirror_writer_new(pool, output, reader->hook_lists);
    return reader;
}

static void count_pooled(PoolReader *reader, int change)
{
    __atomic_add_fetch(&output_session(reader->output)->writers.pooled_threads, change,
                       __ATOMIC_RELAXED);
}

static void count_lost_call(PoolReader *reader)
{
    __atomic_add_fetch(&output_session(reader->output)->header.lost_calls, 1, __ATOMIC_RELAXED);
}

static void give_up_pool(PoolReader *reader, LaneReader *lane)
{
    lane->is_damaged = true;
    __atomic_store_n(&reader->pool->is_closing, true, __ATOMIC_SEQ_CST);
    if (!reader->has_told_of_damage)
        command_message("the program has overwritten records on their way to the files, so some "
                        "calls are lost; its threads write their own files from now on");
    reader->has_told_of_damage = true;
}

static void tell_of_progress(Pool *pool)
{
    __atomic_add_fetch(&pool->progress, 1, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&pool->has_waiters, false, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &pool->progress, FUTEX_WAKE, INT_MAX);
}

static uint64_t *words_of(Pool *pool, uint32_t chunk)
{
    return pool->words + (size_t)chunk * POOL_CHUNK_WORDS;
}

static uint16_t owner_of(const PoolReader *reader, const LaneReader *lane)
{
    return 1 + (lane->shared - reader->pool->lanes);
}

static void free_chunks(Pool *pool, uint32_t first, uint32_t count)
{
    memset(words_of(pool, first), 0, sizeof(uint64_t) * POOL_CHUNK_WORDS * count);
    for (uint32_t i = first; i < first + count; i++)
        __atomic_store_n(&pool->owners[i], 0, __ATOMIC_RELEASE);
}

// If the writer has come back after all, its call is lost.
static void check_held(PoolReader *reader, HeldChunk held)
{
    uint64_t head = READ_ONCE(words_of(reader->pool, held.chunk)[held.hole]);
    if (head && !record_is(head, BINARY_TORN))
        count_lost_call(reader);
}

static void hold_current_chunk(PoolReader *reader, LaneReader *lane)
{
    HeldChunk *oldest = &lane->held[lane->held_count % MOST_HELD_CHUNKS];
    if (lane->held_count++ >= MOST_HELD_CHUNKS) {
        check_held(reader, *oldest);
        free_chunks(reader->pool, oldest->chunk, pool_chunk_span(reader->pool, oldest->chunk));
    }
    // A details line may stand before the hole.
    const uint64_t *words = words_of(reader->pool, lane->at.chunk);
    size_t size = (size_t)pool_chunk_span(reader->pool, lane->at.chunk) * POOL_CHUNK_WORDS;
    size_t hole = lane->at.word < size ? lane->at.word : 0;
    uint64_t head = READ_ONCE(words[hole]);
    if (record_is(head, BINARY_LINE) && hole + record_words(head) < size)
        hole += record_words(head);
    *oldest = (HeldChunk){lane->at.chunk, hole};
    lane->holds_current = true;
}

static bool is_hole_for_good(const PoolReader *reader, LaneReader *lane)
{
    int64_t now_us = g_get_monotonic_time();
    lane->hole_since_us = lane->hole_since_us ?: now_us;
    size_t owned = 0;
    for (size_t i = 0; i < POOL_CHUNKS; i++)
        owned += reader->pool->owners[i] == owner_of(reader, lane);
    return owned > HOLE_PATIENCE_CHUNKS || now_us - lane->hole_since_us > HOLE_PATIENCE_US;
}

static bool is_well_framed(const uint64_t *word, size_t count)
{
    for (const uint64_t *end = word + count; word < end; word++) {
        if (G_LIKELY(binary_is_short_call(*word))) {
            word = binary_skip_short_calls(word + 1, end) - 1;
            continue;
        }
        size_t payload = binary_head_payload_words(*word);
        if (!*word || record_is(*word, BINARY_TORN) || payload >= (size_t)(end - word) ||
            (record_is(*word, BINARY_CALL) && payload < 2))
            return false;
        word += payload;
    }
    return true;
}

static bool pass_on(PoolReader *reader, LaneReader *lane, PoolRecords records, uint64_t epoch)
{
    g_array_set_size(reader->copy, 0);
    g_array_append_vals(reader->copy, records.words, records.count);
    RecordBatch batch = {(const uint64_t *)reader->copy->data, records.count, epoch};
    if (!is_well_framed(batch.words, batch.count))
        return false;
    DrainedProcess *process = lane->stream->seen.process;
    uint32_t hook_list = READ_ONCE(lane->shared->hook_list);
    process->hook_list = MAX(process->hook_list, hook_list);
    lane->stream->lane = lane->shared;
    reader->sink->records(reader->sink, &lane->stream->seen, batch);
    __atomic_store_n(&reader->pool->fault, output_fault(reader->output), __ATOMIC_RELAXED);
    return true;
}

static void learn_origin(PoolReader *reader, uint32_t chunk)
{
    uint64_t taken_ns = READ_ONCE(reader->pool->chunks[chunk].taken_ns);
    if (taken_ns < G_MAXINT64 / 2)
        reader->origin_ns =
            MIN(reader->origin_ns, (g_get_monotonic_time() + 1) * NS_PER_US - (int64_t)taken_ns);
}

static size_t count_chunks(const PoolReader *reader, const LaneReader *lane)
{
    size_t count = 1;
    for (uint32_t chunk = lane->at.chunk, next; count < POOL_CHUNKS; chunk = next - 1, count++)
        if (!(next = READ_ONCE(reader->pool->chunks[chunk].next)) || next > POOL_CHUNKS)
            break;
    return count;
}

// Reads as far as the chunk that is the last one now, so that a busy thread cannot keep the drain
// to itself. Returns how many words it has read.
static size_t read_lane(PoolReader *reader, LaneReader *lane)
{
    Pool *pool = reader->pool;
    size_t words = 0, chunks_left = count_chunks(reader, lane);
    while (chunks_left && !lane->is_damaged) {
        PoolPosition from = lane->at;
        bool is_last = !READ_ONCE(pool->chunks[from.chunk].next);
        PoolRecords records;
        PoolStep step =
            pool_read(pool, &lane->at, lane->has_ended || lane->holds_current, &records);
        if (step == POOL_HOLE && is_hole_for_good(reader, lane)) {
            hold_current_chunk(reader, lane);
            continue;
        }
        if (step == POOL_END || step == POOL_HOLE)
            break;
        if (step == POOL_DAMAGED || pool->owners[lane->at.chunk] != owner_of(reader, lane) ||
            (step == POOL_RECORDS && !pass_on(reader, lane, records, from.epoch))) {
            give_up_pool(reader, lane);
            break;
        }
        __atomic_store_n(&lane->shared->position, lane->at.bits, __ATOMIC_RELEASE);
        __atomic_store_n(&lane->shared->writing_from, POOL_NOT_WRITING, __ATOMIC_RELEASE);
        lane->hole_since_us = 0;
        if (step == POOL_RECORDS) {
            words += records.count;
            // Following right behind a running thread would only take its cache lines away.
            if (is_last && !lane->has_ended)
                break;
            continue;
        }
        if (!lane->holds_current)
            free_chunks(pool, from.chunk, pool_chunk_span(pool, from.chunk));
        lane->holds_current = false;
        chunks_left--;
        learn_origin(reader, lane->at.chunk);
        tell_of_progress(pool);
    }
    return words;
}

static ProcessState *obtain_process(PoolReader *reader, PoolLane *shared)
{
    uint64_t serial = READ_ONCE(shared->process);
    ProcessState *process = g_hash_table_lookup(reader->processes, &serial);
    if (process)
        return process;
    bool is_text = READ_ONCE(shared->format) == RECORD_FORMAT_TEXT;
    DrainedProcess description = {READ_ONCE(shared->process_pid), READ_ONCE(shared->ledger),
                                  READ_ONCE(shared->hook_list),
                                  .format = is_text ? RECORD_FORMAT_TEXT : RECORD_FORMAT_BINARY};
    process = process_state_new(description, serial, reader->hook_lists);
    g_hash_table_insert(reader->processes, &process->serial, process);
    TELL(reader->sink, process_begin, &process->seen);
    return process;
}

static uint64_t process_serial(const LaneReader *lane)
{
    return process_state(lane->stream->seen.process)->serial;
}

static void begin_lane(PoolReader *reader, PoolLane *shared, uint64_t serial)
{
    // Readers must find the ledger that the records name.
    mirror_writer_begin_ledger(reader->mirrors, READ_ONCE(shared->ledger));
    output_join(reader->output, READ_ONCE(reader->pool->recording));
    output_hold(reader->output, true);
    // No collector could write what the sink holds back after our death.
    if (!reader->sink->writes_at_once && !reader->is_sink_counted)
        count_pooled(reader, 1);
    reader->is_sink_counted = !reader->sink->writes_at_once;

    ProcessState *process = obtain_process(reader, shared);
    process->open_streams++;
    uint32_t pid_namespace = READ_ONCE(shared->pid_namespace);
    bool is_visible = pid_namespace && pid_namespace == reader->pool->pid_namespace;
    LaneReader *lane = g_new(LaneReader, 1);
    *lane = (LaneReader){shared, serial, is_visible ? READ_ONCE(shared->pid) : 0,
                         stream_state_new(process, READ_ONCE(shared->tid)),
                         .at.bits = READ_ONCE(shared->position)};
    learn_origin(reader, lane->at.chunk);
    size_t place = reader->lanes->len;
    for (size_t i = place; i--;) {
        LaneReader *other = reader->lanes->pdata[i];
        place = other->serial > serial ? i : place;
        // An exec leaves lanes open, and the process keeps its id.
        if (lane->pid && other->pid == lane->pid && process_serial(other) != process->serial)
            (other->serial < serial ? other : lane)->has_ended = true;
    }
    g_ptr_array_insert(reader->lanes, (int)place, lane);
    TELL(reader->sink, stream_begin, &lane->stream->seen);
}

static void find_new_lanes(PoolReader *reader)
{
    for (size_t i = 0; i < POOL_LANES; i++) {
        uint64_t status = reader->is_known[i] ? 0 : READ_ONCE(reader->pool->lanes[i].status);
        if (status % LANE_STATES >= LANE_OPEN) {
            reader->is_known[i] = true;
            begin_lane(reader, &reader->pool->lanes[i], status / LANE_STATES);
        }
    }
}

// A process gives up its memory early in its exit, and a zombie has none.
static bool is_running(uint32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/statm", pid);
    g_autofree char *sizes = NULL;
    return g_file_get_contents(path, &sizes, NULL, NULL) && sizes[0] && sizes[0] != '0';
}

// By the last of its lanes. It may begin to exit while we look.
static bool has_crashed(const LaneReader *last)
{
    return !READ_ONCE(last->shared->ends_in_order) &&
           !(last->pid && is_running(last->stream->seen.process->pid)) &&
           !READ_ONCE(last->shared->ends_in_order);
}

static void end_stream(PoolReader *reader, LaneReader *lane)
{
    for (unsigned i = 0; i < MIN(lane->held_count, MOST_HELD_CHUNKS); i++)
        check_held(reader, lane->held[i]);
    ProcessState *process = process_state(lane->stream->seen.process);
    TELL(reader->sink, stream_end, &lane->stream->seen);
    drained_stream_unref(&lane->stream->seen);
    if (!--process->open_streams) {
        process->seen.has_crashed = has_crashed(lane);
        TELL(reader->sink, process_end, &process->seen);
        g_hash_table_remove(reader->processes, &process->serial);
        process_state_unref(process);
    }
    // A damaged lane stays counted, which tells readers that calls are missing.
    if (__atomic_exchange_n(&lane->shared->is_counted, false, __ATOMIC_RELAXED) &&
        !lane->is_damaged)
        count_pooled(reader, -1);
}

// Whoever waits for the last lane or mirror to end may then begin a new recording in the folder.
static void hold_while_in_use(PoolReader *reader)
{
    output_hold(reader->output, reader->lanes->len || reader->is_sink_counted ||
                                    mirror_writer_is_in_use(reader->mirrors));
}

static void free_lane(PoolReader *reader, LaneReader *lane)
{
    Pool *pool = reader->pool;
    uint16_t owner = owner_of(reader, lane);
    hold_while_in_use(reader);
    for (uint32_t i = 0; i < POOL_CHUNKS; i++)
        if (pool->owners[i] == owner)
            free_chunks(pool, i, 1);
    __atomic_store_n(&lane->shared->status, 0, __ATOMIC_RELEASE);
    reader->is_known[owner - 1] = false;
    tell_of_progress(pool);
    g_free(lane);
}

static bool is_dead(const LaneReader *lane)
{
    return lane->pid && syscall(SYS_tgkill, lane->pid, lane->stream->seen.tid, 0) != 0 &&
           errno == ESRCH;
}

Round pool_reader_run_round(PoolReader *reader, bool looks_for_dead)
{
    int64_t start_ns = g_get_monotonic_time() * NS_PER_US;
    Round round = {0};
    bool is_complete = true;
    find_new_lanes(reader);
    for (guint i = 0; i < reader->lanes->len;) {
        LaneReader *lane = reader->lanes->pdata[i];
        lane->has_ended = lane->has_ended || (looks_for_dead && is_dead(lane)) ||
                          READ_ONCE(lane->shared->status) == lane_status(lane->serial, LANE_CLOSED);
        round.words += read_lane(reader, lane);
        is_complete &= !lane->hole_since_us;
        if (!lane->has_ended) {
            i++;
            continue;
        }
        g_ptr_array_remove_index(reader->lanes, i);
        end_stream(reader, lane);
        free_lane(reader, lane);
    }
    if (is_complete && start_ns > reader->origin_ns)
        reader->drained_ns = MAX(reader->drained_ns, (uint64_t)(start_ns - reader->origin_ns));
    reader->sink->drained_until(reader->sink, reader->drained_ns);
    __atomic_store_n(&reader->pool->fault, output_fault(reader->output), __ATOMIC_RELAXED);
    bool is_awaited = mirror_writer_run(reader->mirrors);
    hold_while_in_use(reader);
    if (is_awaited) {
        mirror_writer_confirm(reader->mirrors);
        tell_of_progress(reader->pool);
    }
    round.open_lanes = reader->lanes->len;
    return round;
}

void pool_reader_finish(PoolReader *reader)
{
    for (guint i = 0; i < reader->lanes->len; i++) {
        end_stream(reader, reader->lanes->pdata[i]);
        g_free(reader->lanes->pdata[i]);
    }
    if (reader->sink->finish(reader->sink) && reader->is_sink_counted)
        count_pooled(reader, -1);
    mirror_writer_finish(reader->mirrors);
    g_ptr_array_unref(reader->lanes);
    g_hash_table_unref(reader->processes);
    hook_lists_free(reader->hook_lists);
    g_array_unref(reader->copy);
    g_free(reader);
}
