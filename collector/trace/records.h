// Writes a thread's records, as text or binary. The inline functions are the usual case of a call:
// they return false, having written nothing, for anything else.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/trace/hook.h"
#include "collector/trace/thread.h"
#include "common/format/binary.h"
#include "common/format/call_line.h"
#include "common/format/text.h"

typedef struct {
    const char *start;
    size_t length;
} Text;

typedef struct {
    const Hook *hook;
    uint64_t enter;
    uint64_t leave;
    Text details; // a whole details line without its newline, or empty
    Text values;  // the result and the arguments, or empty
} CallRecord;

// These return false if the file cannot grow; the thread's stream then says why.
bool records_write_call(Thread *thread, const CallRecord *call);
// Any other line, from its type on, without the newline.
bool records_write_line(Thread *thread, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool records_write_text(Thread *thread, Text line);
// Takes a WaitsType and a valid payload. As text, it needs WAITS_LONGEST_LINE bytes of the stack.
bool records_write_waits(Thread *thread, uint32_t type, const uint64_t *payload, size_t words);
// The usual case of that, which needs no stack: the stream is binary. Otherwise it writes nothing.
bool records_try_waits(Thread *thread, uint32_t type, const uint64_t *payload, size_t words);
// Makes the file, with the lines that introduce the thread.
bool records_begin(Thread *thread);
void records_write_parent(Thread *thread);

static inline void records_put_text(char *out, Text text)
{
    size_t at = 0;
    if (text.length < 8) {
        for (; at < text.length; at++)
            out[at] = text.start[at];
        return;
    }
    for (; at + 8 < text.length; at += 8)
        store_word(out + at, load_word(text.start + at));
    store_word(out + text.length - 8, load_word(text.start + text.length - 8));
}

// Takes a call that lies within the millisecond of the last one, so that only six digits of each
// time are new. `at` is the cursor as it was before `leave` was read.
__attribute__((always_inline)) static inline bool records_try_text_with(Stream *stream, char *at,
                                                                        const Hook *hook,
                                                                        uint64_t enter,
                                                                        uint64_t leave, Text values)
{
    // A copy, since a signal handler's calls may change the stream's after our claim.
    Millisecond copy = {stream->millisecond.start_ns,
                        stream->millisecond.length,
                        {stream->millisecond.digits[0], stream->millisecond.digits[1]}};
    const Millisecond *current = &copy;
    leave -= current->start_ns;
    enter -= current->start_ns;
    if (__builtin_expect(leave >= MILLISECOND_NS || enter > leave, false))
        return false;
    size_t size = call_line_size(hook->head_length, current, leave - enter);
    char *outer, *end = at + size;
    size += values.length ? values.length + 1 : 0;
    if (__builtin_expect(!stream_claim(stream, at, size, &outer), false))
        return false;

    call_line_put(at, end, hook->head, hook->head_length, current, enter, leave,
                  values.length ? ' ' : '\n');
    if (values.length)
        records_put_text(end, values);
    __atomic_store_n(at, LINE_CALL, __ATOMIC_RELEASE);
    stream_settle(stream, outer);
    return true;
}

__attribute__((always_inline)) static inline bool
records_try_text(Stream *stream, char *at, const Hook *hook, uint64_t enter, uint64_t leave)
{
    return records_try_text_with(stream, at, hook, enter, leave, (Text){0});
}

static inline bool records_fits_short_call(uint32_t function, uint64_t duration)
{
    return !(function >> BINARY_FUNCTION_BITS | duration >> BINARY_DURATION_BITS);
}

__attribute__((always_inline)) static inline bool
records_try_binary(Stream *stream, char *at, uint32_t function, uint64_t enter, uint64_t leave)
{
    char *outer;
    if (__builtin_expect(!records_fits_short_call(function, leave - enter) ||
                             leave >> BINARY_LEAVE_BITS != stream->epoch ||
                             !stream_claim(stream, at, 8, &outer),
                         false))
        return false;
    store_word(at, binary_short_call(function, leave - enter, leave));
    stream_settle(stream, outer);
    return true;
}
