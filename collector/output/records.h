// Writes a thread's records, as text or binary. The inline functions are the usual case of a call:
// they return false, having written nothing, for anything else.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/system/decimal.h"
#include "collector/trace/hook.h"
#include "collector/trace/thread.h"
#include "common/format/binary.h"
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
// Makes the file, with the lines that introduce the thread.
bool records_begin(Thread *thread);
void records_write_parent(Thread *thread);

static inline uint64_t load_word(const char *from)
{
    uint64_t word;
    __builtin_memcpy(&word, from, sizeof word);
    return word;
}

// Takes a call of under 1 ms whose two times have 8 to 16 digits and differ only in the last 8.
// `at` is the cursor as it was before `leave` was read.
__attribute__((always_inline)) static inline bool
records_try_text(Stream *stream, char *at, const Hook *hook, uint64_t enter, uint64_t leave)
{
    uint64_t duration = leave - enter;
    uint64_t upper = leave / DECIMAL_GROUP, lower = leave % DECIMAL_GROUP;
    if (duration >= 1000000 || duration > lower || upper >= DECIMAL_GROUP ||
        enter < DECIMAL_GROUP / 10)
        return false;

    uint64_t prefix = decimal_spread(upper);
    unsigned prefix_bits = upper ? 64 - decimal_leading_bits(prefix) : 0;
    prefix = (prefix | DECIMAL_ZEROS) >> (-prefix_bits & 63);
    size_t prefix_length = prefix_bits / 8;
    uint64_t ending = decimal_spread(duration);
    unsigned ending_bits = 64 - decimal_leading_bits(ending) + 8; // with the space before it
    ending = ((ending | DECIMAL_ZEROS) >> (64 - ending_bits) & ~(uint64_t)0xff) | ' ';

    size_t head_length = hook->head_length;
    size_t size = head_length + 2 * (prefix_length + 8) + 1 + ending_bits / 8 + 1;
    char *outer;
    if (!stream_claim(stream, at, size, &outer))
        return false;

    // From left to right, so that a death leaves one torn line. Whole words may overshoot a field,
    // but not the claim, so the last is placed to end with the line.
    const char *head = hook->head;
    for (size_t i = 0; i < head_length; i += 8) {
        store_word(at + i, load_word(head + i));
        signal_fence();
    }
    char *next = at + head_length;
    store_word(next, prefix);
    store_word(next += prefix_length, decimal_spread(lower - duration) | DECIMAL_ZEROS);
    next[8] = ' ';
    store_word(next += 9, prefix);
    uint64_t leave_digits = decimal_spread(lower) | DECIMAL_ZEROS;
    store_word(next + prefix_length, leave_digits);
    store_word(at + size - 9, leave_digits >> ending_bits | ending << (64 - ending_bits));
    __atomic_store_n(at, LINE_CALL, __ATOMIC_RELEASE);
    stream_settle(stream, outer);
    return true;
}

static inline bool records_fits_short_call(uint32_t function, uint64_t duration)
{
    return !(function >> BINARY_FUNCTION_BITS | duration >> BINARY_DURATION_BITS);
}

__attribute__((always_inline)) static inline bool
records_try_binary(Stream *stream, char *at, uint32_t function, uint64_t enter, uint64_t leave)
{
    char *outer;
    if (!records_fits_short_call(function, leave - enter) ||
        leave >> BINARY_LEAVE_BITS != stream->epoch || !stream_claim(stream, at, 8, &outer))
        return false;
    store_word(at, binary_short_call(function, leave - enter, leave));
    stream_settle(stream, outer);
    return true;
}
