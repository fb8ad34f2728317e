#include "launcher/keep/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/cli/command.h"
#include "common/format/hook_list.h"
#include "common/format/text.h"
#include "launcher/drain/batch.h"
#include "launcher/keep/kept_spans.h"
#include "launcher/keep/store.h"
#include "launcher/keep/tallies.h"

enum { LARGEST_HISTORY = 16 << 20, HISTORIES_IN_RING = 16, RESERVED_IN_ROUND = 512 << 10 };

static const uint64_t FLUSH_NS = 1000000000, SHORT_RUN_NS = 5000000000;
// What is not written is lost if `record` is killed. But each write adds a tally for every function
// and thread, so the more there are, the longer the next one waits.
static const uint64_t SHORTEST_REST_NS = 100000000, REST_PER_TALLY_NS = 5000000;
// How much of the past is saved, if the buffer has it. A person takes a while to ask.
static const uint64_t SAVED_ON_DEMAND_NS = 30000000000, SAVED_AT_CRASH_NS = 2000000000;

static bool is_save_requested;

typedef struct {
    Sink sink;
    const KeepOptions *options;
    char *path;
    int folder;
    History *history; // NULL, as are the next two, until the first records come
    Tallies *tallies;
    Parts *parts;
    KeptSpans *spans; // NULL if there are none
    Store *store;
    GQueue writing; // of Stream: those that have a chunk
    size_t writing_memory;
    GArray *chosen; // of KeptStretch
    uint64_t chunk_count;
    uint64_t drained_ns, flushed_ns, measured_ns;
    uint64_t history_due_ns;
    uint64_t latest_ns; // the end of any record
    bool has_crashed;   // a process, in this round
    bool is_save_due;
    bool has_failed;
    bool is_history_behind;
} Keeper;

// By function id.
typedef struct {
    Tally **tallies;
    size_t count;
} TallyTable;

typedef struct {
    TallyTable shared; // of the threads that have none of their own
    BeginRecord waits;
} Process;

typedef struct {
    DrainedStream *drained;
    KeptThread thread;
    bool is_in_history;
    TallyTable own;
    Chunk *chunk; // the one being filled, or NULL
    GList link;   // in the keeper's `writing`
} Stream;

void keeper_request_save(void)
{
    __atomic_store_n(&is_save_requested, true, __ATOMIC_RELAXED);
}

static void report_failure(Keeper *keeper, int cause)
{
    if (!keeper->has_failed && cause == EDQUOT)
        command_message("%s has reached its size, so calls are only counted until there is room",
                        keeper->path);
    else if (!keeper->has_failed)
        command_message("cannot write to %s: %s", keeper->path, g_strerror(cause));
    keeper->has_failed = true;
}

// Not before the first records, since the first process moves an earlier recording away.
static void open_files(Keeper *keeper)
{
    const KeepOptions *options = keeper->options;
    uint64_t size = MIN(options->ring_size, options->max_size);
    keeper->history = history_new(keeper->folder, MIN(size / HISTORIES_IN_RING, LARGEST_HISTORY));
    keeper->tallies = tallies_new(options, keeper->history);
    keeper->spans = kept_spans_new(keeper->tallies);
}

// Returns NULL if no part can be written, which needs its calls to be in the history.
static Parts *write_history(Keeper *keeper)
{
    const KeepOptions *options = keeper->options;
    uint64_t rest_ns = tallies_flush(keeper->tallies) * REST_PER_TALLY_NS;
    keeper->history_due_ns = keeper->drained_ns + MAX(rest_ns, SHORTEST_REST_NS);
    keeper->is_history_behind = !history_write(keeper->history);
    if (keeper->is_history_behind) {
        report_failure(keeper, errno);
        return NULL;
    }
    bool is_first = !keeper->parts;
    if (is_first)
        keeper->parts =
            parts_new(keeper->folder, history_number(keeper->history),
                      MIN(options->ring_size, options->max_size), options->ring_size != UNLIMITED);
    if (is_first || keeper->drained_ns - keeper->measured_ns >= FLUSH_NS) {
        parts_measure_folder(keeper->parts, history_footprint(keeper->history));
        keeper->measured_ns = keeper->drained_ns;
    }
    return keeper->parts;
}

static void seal(Keeper *keeper, Stream *stream)
{
    Chunk *chunk = g_steal_pointer(&stream->chunk);
    if (!chunk)
        return;
    g_queue_unlink(&keeper->writing, &stream->link);
    keeper->writing_memory -= chunk_memory(chunk);
    const DrainedProcess *process = stream->drained->process;
    chunk->thread.hook_list = process->hook_list;
    chunk->waits = ((const Process *)process->sink_state)->waits;
    chunk_seal(chunk);
    store_add(keeper->store, chunk);
}

static void choose_past(Keeper *keeper, uint64_t end_ns, uint64_t length_ns, KeptReason reason)
{
    KeptStretch stretch = {end_ns - MIN(end_ns, length_ns), end_ns, .reason = reason};
    g_array_append_val(keeper->chosen, stretch);
}

static void flush(Keeper *keeper)
{
    keeper->flushed_ns = keeper->drained_ns;
    if (!keeper->history)
        return;
    while (keeper->writing.head)
        seal(keeper, keeper->writing.head->data);
    uint64_t now_ns = MAX(keeper->drained_ns, keeper->latest_ns);
    tallies_choose(keeper->tallies, now_ns, keeper->chosen);
    bool keeps_all = !keeper->options->rule_count;
    if (keeps_all && store_memory(keeper->store))
        choose_past(keeper, now_ns, now_ns, KEPT_FOR_ALL);
    int failure =
        store_write(keeper->store, keeper->chosen, keeper->drained_ns, write_history(keeper));
    if (failure)
        report_failure(keeper, failure);
    g_array_set_size(keeper->chosen, 0);
    store_shrink(keeper->store, keeps_all ? 0 : keeper->options->buffer_size / 4 * 3);
}

static G_GNUC_NO_INLINE Tally *add_tally(Keeper *keeper, Stream *stream, TallyTable *table,
                                         uint32_t id)
{
    id = id < TALLIES_FUNCTION_IDS ? id : 0;
    if (id >= table->count) {
        size_t count = MAX(2 * table->count, id + 1);
        table->tallies = g_renew(Tally *, table->tallies, count);
        memset(table->tallies + table->count, 0, (count - table->count) * sizeof(Tally *));
        table->count = count;
    }
    DrainedProcess *process = stream->drained->process;
    DrainedFunction function = drained_function_find(process, id);
    Tally *tally = tallies_find(keeper->tallies, function.hook_list, stream->thread.history_id, id,
                                function.name);
    if (keeper->spans && (tally->span_end = kept_spans_find_end(keeper->spans, function.name)))
        tally->span_list = drained_function_find(process, hook_list_span_id(0)).hook_list;
    return table->tallies[id] = tally;
}

__attribute__((always_inline)) static inline void tally_call(Keeper *keeper, Stream *stream,
                                                             TallyTable *table, uint32_t id,
                                                             CallTimes call, Span values)
{
    Tally *tally = G_LIKELY(id < table->count) ? table->tallies[id] : NULL;
    if (G_UNLIKELY(!tally))
        tally = add_tally(keeper, stream, table, id);
    tallies_add_call(keeper->tallies, tally, call);
    if (G_UNLIKELY(tally->span_end))
        kept_spans_add(keeper->spans, tally, &stream->thread, call, values);
}

// Takes the lines that introduce the thread, and returns the first other record.
static const uint64_t *take_introduction(Keeper *keeper, Stream *stream, const uint64_t *record,
                                         const uint64_t *end)
{
    KeptThread *thread = &stream->thread;
    for (; record < end; record += record_words(*record)) {
        uint64_t numbers[6];
        char type = record_line_type(record);
        if (type == LINE_THREAD && record_line_numbers(record, numbers, 6)) {
            thread->start_ns = numbers[0];
            thread->pgid = numbers[2];
            thread->ppid = numbers[5];
        } else if (type == LINE_PARENT && record_line_numbers(record, numbers, 3)) {
            thread->created_ns = numbers[0];
            thread->parent_tid = numbers[2];
        } else if (type != LINE_LEDGER && *record != binary_head(BINARY_START, 0, BINARY_VERSION)) {
            thread->history_id = tallies_add_thread(keeper->tallies, thread);
            stream->is_in_history = true;
            break;
        }
    }
    return record;
}

static Span values_of(const uint64_t *call)
{
    const char *text = (const char *)(call + 3);
    return (Span){text, strnlen(text, sizeof *call * (binary_head_payload_words(*call) - 2))};
}

// Any record but a short call.
static void take_long_record(Keeper *keeper, Stream *stream, TallyTable *table,
                             const uint64_t *record, TimeRange times)
{
    uint64_t head = *record;
    Process *process = stream->drained->process->sink_state;
    if (binary_head_kind(head) == BINARY_CALL)
        tally_call(keeper, stream, table, binary_head_value(head),
                   (CallTimes){times.from_ns, times.to_ns},
                   keeper->spans ? values_of(record) : (Span){0});
    else if (record_line_type(record) == LINE_SAVE)
        choose_past(keeper, times.to_ns, SAVED_ON_DEMAND_NS, KEPT_ON_DEMAND);
    else if (head == binary_head(BINARY_WAITS, sizeof process->waits / 8, WAITS_BEGIN))
        memcpy(&process->waits, record + 1, sizeof process->waits);
}

// Tallies the records up to `limit` or a little further, and returns where it stopped.
static const uint64_t *take_records(Keeper *keeper, Stream *stream, const uint64_t *record,
                                    const uint64_t *limit, const uint64_t *end, uint64_t *epoch)
{
    Process *process = stream->drained->process->sink_state;
    TallyTable *table = stream->thread.history_id ? &stream->own : &process->shared;
    Chunk *chunk = stream->chunk;
    while (record < limit) {
        // Short calls in a row end in order, so the first and the last tell their times.
        const uint64_t *first = record;
        for (uint64_t upper = *epoch; record < limit && binary_is_short_call(*record); record++) {
            uint64_t leave_ns = binary_short_leave(*record, upper);
            tally_call(keeper, stream, table, binary_short_function(*record),
                       (CallTimes){leave_ns - binary_short_duration(*record), leave_ns}, (Span){0});
        }
        TimeRange times;
        if (record > first) {
            uint64_t first_ns = binary_short_leave(*first, *epoch);
            chunk_cover(chunk, first_ns - MIN(first_ns, 1U << BINARY_DURATION_BITS), first_ns);
            chunk_cover(chunk, first_ns, binary_short_leave(record[-1], *epoch));
            continue;
        }
        if (binary_head_kind(*record) == BINARY_EPOCH) {
            *epoch = binary_head_value(*record);
        } else if (record_find_times(record, &times)) {
            chunk_cover(chunk, times.from_ns, times.to_ns);
            take_long_record(keeper, stream, table, record, times);
        }
        bool awaits_call = record_line_type(record) == LINE_DETAILS;
        record += record_words(*record);
        if (awaits_call && record >= limit)
            limit = MIN(record + 1, end);
    }
    return record;
}

static void take_batch(Sink *sink, DrainedStream *drained, RecordBatch batch)
{
    Keeper *keeper = (Keeper *)sink;
    Stream *stream = drained->sink_state;
    if (!keeper->history)
        open_files(keeper);
    const uint64_t *record = batch.words, *end = record + batch.count;
    stream->thread.ledger = drained->process->ledger;
    stream->thread.hook_list = drained->process->hook_list;
    if (!stream->is_in_history)
        record = take_introduction(keeper, stream, record, end);
    while (record < end) {
        if (!stream->chunk) {
            stream->chunk = chunk_new(++keeper->chunk_count, &stream->thread, batch.epoch);
            keeper->writing_memory += chunk_memory(stream->chunk);
            g_queue_push_tail_link(&keeper->writing, &stream->link);
        }
        Chunk *chunk = stream->chunk;
        const uint64_t *limit = record + MIN((size_t)(end - record), CHUNK_WORDS - chunk->count);
        const uint64_t *next = take_records(keeper, stream, record, limit, end, &batch.epoch);
        keeper->writing_memory -= chunk_memory(chunk);
        chunk_append(chunk, record, next - record);
        keeper->writing_memory += chunk_memory(chunk);
        keeper->latest_ns = MAX(keeper->latest_ns, chunk->times.to_ns);
        record = next;
        if (chunk->count >= CHUNK_WORDS)
            seal(keeper, stream);
        if (keeper->writing_memory + store_memory(keeper->store) > keeper->options->buffer_size)
            flush(keeper);
    }
}

static void begin_process(G_GNUC_UNUSED Sink *sink, DrainedProcess *process)
{
    process->sink_state = g_new0(Process, 1);
}

static void begin_stream(G_GNUC_UNUSED Sink *sink, DrainedStream *drained)
{
    Stream *stream = drained->sink_state = g_new(Stream, 1);
    *stream = (Stream){
        drained, {.tid = drained->tid, .pid = drained->process->pid}, .link = {.data = stream}};
}

static void end_stream(Sink *sink, DrainedStream *drained)
{
    Stream *stream = g_steal_pointer(&drained->sink_state);
    seal((Keeper *)sink, stream);
    g_free(stream->own.tallies);
    g_free(stream);
}

static void end_process(Sink *sink, DrainedProcess *drained)
{
    Keeper *keeper = (Keeper *)sink;
    Process *process = g_steal_pointer(&drained->sink_state);
    g_free(process->shared.tallies);
    g_free(process);
    keeper->has_crashed |= drained->has_crashed && keeper->options->rule_count;
}

// A signal may have come when its round had already passed the threads, so it waits for the next.
static void choose_saves(Keeper *keeper, bool is_last_round)
{
    uint64_t now_ns = MAX(keeper->drained_ns, keeper->latest_ns);
    bool is_requested = __atomic_exchange_n(&is_save_requested, false, __ATOMIC_RELAXED);
    if (keeper->is_save_due || (is_requested && is_last_round))
        choose_past(keeper, now_ns, SAVED_ON_DEMAND_NS, KEPT_ON_DEMAND);
    else if (keeper->has_crashed)
        choose_past(keeper, now_ns, SAVED_AT_CRASH_NS, KEPT_ON_DEMAND);
    keeper->is_save_due = is_requested;
    keeper->has_crashed = false;
}

// A quiet program takes days to fill the buffer. The memory is taken at the start instead, so that
// what a user sees then is what the week will need. A short run does without.
static void reserve_memory(Keeper *keeper)
{
    if (!keeper->history || keeper->drained_ns < SHORT_RUN_NS)
        return;
    history_reserve(keeper->history);
    if (keeper->options->rule_count)
        store_reserve(keeper->store, keeper->options->buffer_size, RESERVED_IN_ROUND);
}

static void end_round(Sink *sink, uint64_t time_ns)
{
    Keeper *keeper = (Keeper *)sink;
    keeper->drained_ns = MAX(keeper->drained_ns, time_ns);
    if (keeper->spans)
        kept_spans_advance(keeper->spans, keeper->drained_ns);
    choose_saves(keeper, false);
    reserve_memory(keeper);
    bool is_history_due = keeper->history && keeper->drained_ns >= keeper->history_due_ns;
    // A program that asks again and again is served no more than ten times a second.
    uint64_t rest_ns = keeper->chosen->len ? SHORTEST_REST_NS : FLUSH_NS;
    if (keeper->drained_ns - keeper->flushed_ns >= rest_ns ||
        (is_history_due && tallies_have_slow_call(keeper->tallies)))
        flush(keeper);
    else if (is_history_due)
        write_history(keeper);
}

static bool finish(Sink *sink)
{
    Keeper *keeper = (Keeper *)sink;
    keeper->drained_ns = MAX(keeper->drained_ns, keeper->latest_ns);
    keeper->measured_ns = keeper->drained_ns - FLUSH_NS;
    g_clear_pointer(&keeper->spans, kept_spans_finish);
    choose_saves(keeper, true);
    flush(keeper);
    for (size_t i = 0; i < keeper->options->rule_count; i++)
        if (!keeper->options->rules[i].is_implied &&
            (!keeper->tallies || !tallies_have_met(keeper->tallies, i)))
            command_message(
                "--keep: no call of '%s' was recorded; is it among the chosen functions?",
                keeper->options->rules[i].name);
    g_clear_pointer(&keeper->parts, parts_free);
    g_clear_pointer(&keeper->tallies, tallies_free);
    g_clear_pointer(&keeper->history, history_free);
    if (keeper->folder >= 0)
        close(keeper->folder);
    store_free(keeper->store);
    g_array_unref(keeper->chosen);
    g_free(keeper->path);
    bool has_counted_all = !keeper->is_history_behind;
    g_free(keeper);
    return has_counted_all;
}

Sink *keeper_new(const char *folder, const KeepOptions *options)
{
    Keeper keeper = {
        {begin_process, begin_stream, take_batch, end_stream, end_process, end_round, finish,
         .writes_at_once = false},
        options,
        g_strdup(folder),
        .folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .store = store_new(),
        .chosen = g_array_new(false, false, sizeof(KeptStretch)),
    };
    return g_memdup2(&keeper, sizeof keeper);
}
