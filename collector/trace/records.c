#include "collector/trace/records.h"

#include <stdarg.h>
#include <string.h>

#include "collector/output/ledger.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/settings.h"
#include "collector/system/format.h"
#include "collector/trace/rescue.h"
#include "common/format/waits.h"

// The longest line but for a call, and room for all those that introduce a thread.
enum { LINE_SIZE = 112, INTRODUCTION_SIZE = 3 * LINE_SIZE };
#define NO_EPOCH UINT64_MAX
#define NEVER_AN_EPOCH (NO_EPOCH - 1) // of a stream that takes text
#define NO_MILLISECOND ((uint64_t)1 << 63)
#define CHANGING_MILLISECOND (NO_MILLISECOND + 1)

typedef struct {
    char *at;
    char *outer;
} Claim;

static bool grow(Thread *thread, size_t size);

// A stream that leaves its lane may change from binary to text, even in a signal handler. Then this
// fails, and the writer must begin again.
static inline bool claim(Thread *thread, bool is_text, size_t size, Claim *claimed)
{
    for (;;) {
        claimed->at = stream_cursor(&thread->stream);
        if (thread->stream.is_text != is_text)
            return false;
        if (stream_claim(&thread->stream, claimed->at, size, &claimed->outer))
            return true;
        if (!stream_has_room(&thread->stream, stream_cursor(&thread->stream), size) &&
            !grow(thread, size))
            return false;
    }
}

// The usual call does not look at the pool. But a thread gets here at least once in each epoch in
// which it makes a call, and so soon learns that the drain has gone or cannot write.
static inline bool may_write(Thread *thread)
{
    return __builtin_expect(!thread->stream.lane.shared || lanes_are_calm(), true) ||
           grow(thread, 0);
}

// Tries `write`, an expression that uses `is_text`, until the stream has kept its format.
#define IN_STREAMS_FORMAT(thread, write)                                                           \
    ({                                                                                             \
        bool is_text, is_written;                                                                  \
        do {                                                                                       \
            is_text = __atomic_load_n(&(thread)->stream.is_text, __ATOMIC_RELAXED);                \
            is_written = (write);                                                                  \
        } while (!is_written && is_text != (thread)->stream.is_text);                              \
        is_written;                                                                                \
    })

static char *put(char *out, const char *text, size_t length)
{
    memcpy(out, text, length);
    return out + length;
}

// The padding already ends the line, so it would look whole at any point: it is written as a torn
// one, and gets its type last.
static char *put_text_line(char *at, Text line)
{
    at[0] = LINE_TORN;
    signal_fence();
    put(at + 1, line.start + 1, line.length - 1);
    __atomic_store_n(at, line.start[0], __ATOMIC_RELEASE);
    return at + line.length + 1;
}

static size_t words_for(size_t bytes)
{
    return (bytes + 7) / 8;
}

static char *begin_binary(char *at, size_t payload_words)
{
    store_word(at, binary_head(BINARY_TORN, payload_words, 0));
    signal_fence();
    return at + 8;
}

static char *end_binary(char *at, BinaryKind kind, size_t payload_words, uint32_t value)
{
    __atomic_store_n((uint64_t *)at, binary_head(kind, payload_words, value), __ATOMIC_RELEASE);
    return at + 8 + 8 * payload_words;
}

static size_t size_of_line(Text line, bool is_text)
{
    if (!line.length)
        return 0;
    return is_text ? line.length + 1 : 8 + 8 * words_for(line.length);
}

static char *put_line(char *at, Text line, bool is_text)
{
    if (!line.length)
        return at;
    if (is_text)
        return put_text_line(at, line);
    put(begin_binary(at, words_for(line.length)), line.start, line.length);
    return end_binary(at, BINARY_LINE, words_for(line.length), 0);
}

// Writers that interrupt this find no digits, and leave them alone. If one never comes back, the
// thread's lines are written the slow way from then on.
static void note_millisecond(Millisecond *millisecond, uint64_t now)
{
    if (now - millisecond->start_ns < MILLISECOND_NS || now < MILLISECOND_NS ||
        millisecond->start_ns == CHANGING_MILLISECOND)
        return;
    millisecond->start_ns = CHANGING_MILLISECOND;
    signal_fence();
    call_line_set_millisecond(millisecond, now);
}

__attribute__((noinline)) static bool write_text_call(Thread *thread, const CallRecord *call)
{
    char times[CALL_LINE_TIMES_SIZE];
    char *end = call_line_put_times(times, call->enter, call->leave);
    if (call->values.length)
        *end++ = ' ';

    const Hook *hook = call->hook;
    size_t length = hook->head_length + (end - times) + call->values.length;
    Claim claimed;
    if (!claim(thread, true, size_of_line(call->details, true) + length + 1, &claimed))
        return false;
    char *line = put_line(claimed.at, call->details, true);
    char *next = put(line, hook->head, hook->head_length);
    put(put(next, times, end - times), call->values.start, call->values.length);
    __atomic_store_n(line, LINE_CALL, __ATOMIC_RELEASE);
    note_millisecond(&thread->stream.millisecond, call->leave);
    stream_settle(&thread->stream, claimed.outer);
    return true;
}

static bool write_short_call_with_epoch(Thread *thread, const CallRecord *call)
{
    Stream *stream = &thread->stream;
    uint64_t epoch = call->leave >> BINARY_LEAVE_BITS;
    stream->epoch = NO_EPOCH;
    Claim claimed;
    if (!claim(thread, false, 16, &claimed))
        return false;
    store_word(end_binary(claimed.at, BINARY_EPOCH, 0, epoch),
               binary_short_call(call->hook->id, call->leave - call->enter, call->leave));
    stream_settle(stream, claimed.outer);
    arch_swap_if(&stream->epoch, NO_EPOCH, epoch);
    return true;
}

__attribute__((noinline)) static bool write_binary_call(Thread *thread, const CallRecord *call)
{
    Stream *stream = &thread->stream;
    uint32_t function = call->hook->id;
    if (!call->details.length && !call->values.length &&
        records_fits_short_call(function, call->leave - call->enter))
        return records_try_binary(stream, stream_cursor(stream), function, call->enter,
                                  call->leave) ||
               write_short_call_with_epoch(thread, call);

    size_t words = 2 + words_for(call->values.length);
    Claim claimed;
    if (!claim(thread, false, size_of_line(call->details, false) + 8 + 8 * words, &claimed))
        return false;
    char *record = put_line(claimed.at, call->details, false);
    char *payload = begin_binary(record, words);
    store_word(payload, call->enter);
    store_word(payload + 8, call->leave);
    put(payload + 16, call->values.start, call->values.length);
    end_binary(record, BINARY_CALL, words, function);
    stream_settle(stream, claimed.outer);
    return true;
}

static inline bool write_call_as_text(Thread *thread, const CallRecord *call)
{
    Stream *stream = &thread->stream;
    return (!call->details.length &&
            records_try_text_with(stream, stream_cursor(stream), call->hook, call->enter,
                                  call->leave, call->values)) ||
           write_text_call(thread, call);
}

bool records_write_call(Thread *thread, const CallRecord *call)
{
    return may_write(thread) &&
           IN_STREAMS_FORMAT(thread, (is_text ? write_call_as_text(thread, call)
                                              : write_binary_call(thread, call)));
}

static bool write_line(Thread *thread, Text line, bool is_text)
{
    Claim claimed;
    if (!claim(thread, is_text, size_of_line(line, is_text), &claimed))
        return false;
    put_line(claimed.at, line, is_text);
    stream_settle(&thread->stream, claimed.outer);
    return true;
}

bool records_write_text(Thread *thread, Text line)
{
    return !settings_have_records(&settings) ||
           ((thread->stream.is_introducing || may_write(thread)) &&
            IN_STREAMS_FORMAT(thread, write_line(thread, line, is_text)));
}

bool records_write_line(Thread *thread, const char *format, ...)
{
    char text[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    Text line = {text, format_list(text, sizeof text, format, arguments)};
    va_end(arguments);
    return records_write_text(thread, line);
}

__attribute__((noinline)) static bool write_text_waits(Thread *thread, WaitsType type,
                                                       const uint64_t *payload)
{
    char text[WAITS_LONGEST_LINE];
    return write_line(thread, (Text){text, waits_to_line(text, type, payload)}, true);
}

static bool write_binary_waits(Thread *thread, WaitsType type, const uint64_t *payload,
                               size_t words)
{
    Claim claimed;
    if (!claim(thread, false, 8 + 8 * words, &claimed))
        return false;
    put(begin_binary(claimed.at, words), (const char *)payload, 8 * words);
    end_binary(claimed.at, BINARY_WAITS, words, type);
    stream_settle(&thread->stream, claimed.outer);
    return true;
}

bool records_try_waits(Thread *thread, uint32_t type, const uint64_t *payload, size_t words)
{
    return may_write(thread) && write_binary_waits(thread, type, payload, words);
}

bool records_write_waits(Thread *thread, uint32_t type, const uint64_t *payload, size_t words)
{
    return may_write(thread) &&
           IN_STREAMS_FORMAT(thread, (is_text ? write_text_waits(thread, type, payload)
                                              : write_binary_waits(thread, type, payload, words)));
}

void records_write_parent(Thread *thread)
{
    if (thread->parent_tid)
        records_write_line(thread, "%c %lu %u %u", LINE_PARENT, thread->birth_ns, thread->tid,
                           thread->parent_tid);
}

static void introduce(Thread *thread)
{
    Stream *stream = &thread->stream;
    stream->is_introducing = true;
    stream->epoch = stream->is_text ? NEVER_AN_EPOCH : NO_EPOCH;
    if (stream->millisecond.start_ns != CHANGING_MILLISECOND)
        stream->millisecond.start_ns = NO_MILLISECOND;
    if (!stream->is_text)
        stream->cursor = end_binary(stream->cursor, BINARY_START, 0, BINARY_VERSION);
    records_write_line(thread, "%c %lu %u %ld %u %u %ld", LINE_THREAD, thread->start_ns,
                       thread->pid, sys_call(SYS_getpgid, 0), thread->tid, thread->pid,
                       sys_call(SYS_getppid));
    records_write_parent(thread);
    if (ledger_number())
        records_write_line(thread, "%c %u", LINE_LEDGER, ledger_number());
    stream->is_introducing = false;
    lane_publish(stream->lane, thread->start_ns);
}

static bool grow(Thread *thread, size_t size)
{
    Stream *stream = &thread->stream;
    if (stream->error && clock_read() < stream->retry_ns)
        return false;
    Guard guard = guard_enter();
    StreamGrowth growth = stream_grow(stream, size + INTRODUCTION_SIZE);
    if (growth == STREAM_EVICTED) {
        rescue_records();
        hooks_follow_streams();
        growth = stream_grow(stream, size + INTRODUCTION_SIZE);
    }
    if (growth == STREAM_BEGUN)
        introduce(thread);
    guard_leave(guard);
    return growth != STREAM_STUCK;
}

bool records_begin(Thread *thread)
{
    return !settings_have_records(&settings) || grow(thread, 0);
}
