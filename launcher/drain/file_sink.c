#include "launcher/drain/file_sink.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/format/files.h"
#include "launcher/drain/batch.h"
#include "launcher/drain/supplement.h"
#include "launcher/drain/text_lines.h"

enum { LOCK_TRIES = 100, LOCK_PAUSE_US = 1000, MOST_INTRODUCTION_WORDS = 128 };
// One write takes no more than this, however long the names in a batch are.
enum { LARGEST_WRITE = 2 * POOL_LONGEST_SPAN * POOL_CHUNK_WORDS * 8 };
#define NO_EPOCH UINT64_MAX

typedef struct {
    Sink sink;
    Output *output;
    Supplements *supplements;
    GString *bytes;
} FileSink;

static bool is_text(const StreamState *stream)
{
    return stream->seen.process->format == RECORD_FORMAT_TEXT;
}

// Takes the lines that introduce the thread off the stream's first records.
static void keep_introduction(StreamState *stream, RecordBatch *batch)
{
    while (!stream->is_introduced && batch->count) {
        const uint64_t *record = batch->words;
        char type = record_line_type(record);
        size_t words = record_words(*record);
        stream->is_introduced = stream->introduction->len + words > MOST_INTRODUCTION_WORDS ||
                                !(record_is(*record, BINARY_START) || type == LINE_THREAD ||
                                  type == LINE_PARENT || type == LINE_LEDGER);
        if (!stream->is_introduced)
            g_array_append_vals(stream->introduction, batch_take(batch), words);
    }
    stream->is_introduced |= stream->introduction->len > 0;
}

static void append_words(GString *bytes, size_t most, RecordBatch *batch)
{
    const uint64_t *first = batch->words;
    for (RecordBatch rest = *batch; rest.count; *batch = rest) {
        batch_take_with_details(&rest);
        if (bytes->len + 8 * (size_t)(rest.words - first) > most)
            break;
    }
    g_string_append_len(bytes, (const char *)first, 8 * (batch->words - first));
}

static void append_records(GString *bytes, size_t most, StreamState *stream, RecordBatch *batch)
{
    if (is_text(stream))
        text_lines_append(bytes, most, process_state(stream->seen.process), batch);
    else
        append_words(bytes, most, batch);
}

// The file may be new or truncated, or another writer may have added to it: an earlier thread with
// the same id, or the program after an exec. Then the thread is introduced again.
static void append_context(GString *bytes, StreamState *stream, uint64_t size, uint64_t epoch)
{
    if (!size || size != stream->file_size) {
        RecordBatch introduction = {(uint64_t *)stream->introduction->data,
                                    .count = stream->introduction->len};
        append_records(bytes, SIZE_MAX, stream, &introduction);
        stream->file_epoch = stream->file_size ? NO_EPOCH : 0;
    }
    uint64_t head = binary_head(BINARY_EPOCH, 0, epoch);
    if (!is_text(stream) && epoch != stream->file_epoch)
        g_string_append_len(bytes, (const char *)&head, sizeof head);
}

// If `record` dies before the lane's position has moved on, the collector cuts the file back.
static void note_write(PoolLane *lane, uint64_t size)
{
    if (lane->writing_from != POOL_NOT_WRITING)
        return;
    lane->size_before = size;
    __atomic_store_n(&lane->writing_from, lane->position, __ATOMIC_RELEASE);
}

// Takes what it has written off the batch. Returns 0 or an errno.
static int write_some(FileSink *files, int descriptor, StreamState *stream, RecordBatch *batch)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    GString *bytes = g_string_truncate(files->bytes, 0);
    append_context(bytes, stream, status.st_size, batch->epoch);
    uint64_t room = disk_budget_room_in_file(&output_session(files->output)->writers,
                                             SPEND_ON_RECORDS, status.st_size);
    RecordBatch rest = *batch;
    append_records(bytes, MIN(room, LARGEST_WRITE), stream, &rest);
    if (batch->count && rest.count == batch->count)
        return room < LARGEST_WRITE ? EDQUOT : EMSGSIZE;
    note_write(stream->lane, status.st_size);
    int error = output_append(files->output, descriptor, SPEND_ON_RECORDS, bytes->str, bytes->len);
    if (error)
        return error;
    stream->file_size = status.st_size + bytes->len;
    stream->file_epoch = rest.epoch;
    *batch = rest;
    return 0;
}

// A collector may write to the same file. It appends under a shared lock, which it keeps, and cuts
// its padding off under an exclusive one. Returns 0 or an errno.
static int lock_file(int descriptor, StreamState *stream)
{
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return 0;
    // It may append at any moment, so no write of ours can count on following the last.
    stream->file_size = UINT64_MAX;
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(descriptor, LOCK_SH | LOCK_NB) == 0)
            return 0;
        g_usleep(LOCK_PAUSE_US);
    }
    return EWOULDBLOCK;
}

static int write_batch(FileSink *files, StreamState *stream, RecordBatch *batch)
{
    int descriptor = output_open_to_append(files->output,
                                           is_text(stream) ? FILE_TEXT_PREFIX : FILE_BINARY_PREFIX,
                                           stream->seen.tid, COUNTED_RECORDS);
    if (descriptor < 0)
        return -descriptor;
    int error = lock_file(descriptor, stream);
    for (bool is_first = true; !error && (is_first || batch->count); is_first = false)
        error = write_some(files, descriptor, stream, batch);
    close(descriptor);
    return error;
}

static void take_records(Sink *sink, DrainedStream *stream, RecordBatch batch)
{
    FileSink *files = (FileSink *)sink;
    keep_introduction(stream_state(stream), &batch);
    int error = output_fault(files->output);
    if (!error && (error = write_batch(files, stream_state(stream), &batch)))
        output_report_fault(files->output, error);
    supplements_add(files->supplements, stream, batch,
                    !output_is_over_budget(files->output, error));
}

static void end_round(Sink *sink, G_GNUC_UNUSED uint64_t time_ns)
{
    supplements_flush(((FileSink *)sink)->supplements);
}

static bool finish(Sink *sink)
{
    FileSink *files = (FileSink *)sink;
    supplements_free(files->supplements);
    g_string_free(files->bytes, true);
    g_free(files);
    return true;
}

Sink *file_sink_new(Output *output)
{
    FileSink *files = g_new(FileSink, 1);
    *files = (FileSink){
        .sink = {.records = take_records,
                 .drained_until = end_round,
                 .finish = finish,
                 .writes_at_once = true},
        .output = output,
        .supplements = supplements_new(output),
        .bytes = g_string_new(NULL),
    };
    return &files->sink;
}
