// Parses a block of a text record file. Calls as the collector writes them take the fast path;
// whatever that declines goes to a plain parser, which alone says what is valid.
#include "analyzer/read/decoder_private.h"
#include "analyzer/read/vector.h"
#include "common/format/text.h"

static const char TORN[] = "the line was not written to its end";

// The NUL bytes behind the block end every search.
static inline const char *find_blank(const char *at)
{
    uint32_t blanks;
    while (!(blanks = vector_find_blanks(at)))
        at += VECTOR_BYTES;
    return at + __builtin_ctz(blanks);
}

// One bit for each of 48 bytes. The bits above are set, so that a search always finds one.
static inline uint64_t find_blanks(const char *at)
{
    return vector_find_blanks(at) | vector_find_blanks(at + VECTOR_BYTES) << VECTOR_BYTES |
           (uint64_t)vector_find_blanks(at + 2 * VECTOR_BYTES) << 2 * VECTOR_BYTES |
           UINT64_MAX << 3 * VECTOR_BYTES;
}

// Parses calls for as long as they are plain and in order, and returns where it stopped.
static const char *parse_plain_calls(Decoder *decoder, const char *line, const char *end)
{
    Batch *batch = &decoder->batch;
    BatchCall *call = batch->calls + batch->call_count;
    uint64_t last_leave_ns = batch->call_count ? call[-1].leave_ns : 0;
    while (line[0] == LINE_CALL && line[1] == ' ') {
        const char *symbol_end = find_blank(line + 2);
        const char *fields = symbol_end + 1;
        uint64_t blanks = find_blanks(fields);
        size_t first = __builtin_ctzll(blanks);
        size_t second = __builtin_ctzll(blanks &= blanks - 1);
        size_t third = __builtin_ctzll(blanks & (blanks - 1));
        const char *const ends[] = {fields + first, fields + second, fields + third};
        const size_t lengths[] = {first, second - first - 1, third - second - 1};
        uint64_t times[3];
        if (((lengths[0] - 1) | (lengths[1] - 1) | (lengths[2] - 1)) >= VECTOR_BYTES ||
            symbol_end == line + 2 || *symbol_end != ' ' || *ends[0] != ' ' || *ends[1] != ' ' ||
            !vector_parse_three(ends, lengths, times) || times[0] + times[2] != times[1] ||
            times[1] < last_leave_ns)
            break;

        const char *newline = ends[2];
        call->values_length = call->values_offset = 0;
        if (*newline != '\n') {
            const char *values = newline + 1;
            if (*newline != ' ' || !(newline = memchr(values, '\n', end - values)) ||
                (uint8_t)newline[-1] <= ' ')
                break;
            call->values_offset = values - batch->bytes;
            call->values_length = newline - values;
        }
        call->enter_ns = times[0];
        call->leave_ns = last_leave_ns = times[1];
        call->details = 0;
        call->function =
            name_cache_find_symbol(&decoder->names, (Span){line + 2, symbol_end - line - 2});
        call++;
        line = newline + 1;
    }
    batch->call_count = call - batch->calls;
    return line;
}

static const char *parse_call(Decoder *decoder, Span fields, bool is_whole)
{
    Span symbol = span_take_field(&fields);
    uint64_t times[3];
    if (memchr(symbol.start, '\0', symbol.length))
        return "the symbol holds a NUL byte";
    if (!span_take_numbers(&fields, times, 3))
        return "a call needs a symbol and three numbers: enter, leave and duration";
    if (times[1] >= times[0] && times[1] - times[0] != times[2])
        return "the duration is not leave - enter";
    if (!is_whole && fields.length)
        return TORN;
    while (fields.length && (uint8_t)fields.start[fields.length - 1] <= ' ')
        fields.length--;
    return decoder_add_call(decoder, 0, symbol, times[0], times[1], fields);
}

// A line without its newline counts only if it is a call whose times vouch for it.
static void parse_line(Decoder *decoder, Span line, bool is_whole, bool is_last)
{
    Span fields = line;
    bool is_call = span_is(span_take_field(&fields), "0");
    bool is_marked = line.start[0] == LINE_TORN;
    const char *problem = is_call                  ? parse_call(decoder, fields, is_whole)
                          : is_marked || !is_whole ? TORN
                                                   : decoder_add_line(decoder, line);
    if (!problem || (is_last && decoder->block->file->is_growing))
        return;
    if (is_marked || (!is_whole && g_ascii_isdigit(line.start[0])))
        decoder_add_flaw(decoder, &decoder->batch.torn, line.start, TORN);
    else
        decoder_add_flaw(decoder, &decoder->batch.bad, line.start,
                         problem == TORN ? "not a record" : problem);
}

void decoder_parse_text(Decoder *decoder)
{
    const RecordBlock *block = decoder->block;
    const char *at = decoder->batch.bytes;
    const char *end = at + block->length;
    bool is_last_block = block->offset + block->length == block->file->end;
    while (true) {
        if (!decoder->pending_details)
            at = parse_plain_calls(decoder, at, end);
        if (at == end)
            return;
        if (*at == '\n' || *at == '\0') {
            at++;
            continue;
        }
        const char *newline = memchr(at, '\n', end - at);
        const char *next = newline ? newline + 1 : end;
        size_t length = newline ? (size_t)(newline - at) : strnlen(at, end - at);
        parse_line(decoder, (Span){at, length}, newline, is_last_block && next == end);
        at = next;
    }
}
