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

// Where the line that begins at `at` ends, or NULL.
static inline const char *find_newline(const char *at, const char *end)
{
    uint64_t newlines = vector_find_newlines(at) |
                        vector_find_newlines(at + VECTOR_BYTES) << VECTOR_BYTES |
                        (uint64_t)vector_find_newlines(at + 2 * VECTOR_BYTES) << 2 * VECTOR_BYTES;
    return G_LIKELY(newlines) ? at + __builtin_ctzll(newlines) : memchr(at, '\n', end - at);
}

// Reads a number of 1 to 7 digits, all in one word. Returns its end, or NULL.
static inline const char *parse_short_number(const char *at, uint64_t *number)
{
    const uint64_t each_byte = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, at, sizeof word);
    word ^= '0' * each_byte;
    // A carry comes only out of a byte that is no digit, and spoils only those after it.
    uint64_t others = (word | (word + (0x80 - 10) * each_byte)) & 0x80 * each_byte;
    if (!others || (uint8_t)others)
        return NULL;
    size_t length = (size_t)__builtin_ctzll(others) / 8;
    word <<= 64 - 8 * length;
    word = (word * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    *number = word * (10000ULL << 32 | 1) >> 32;
    return at + length;
}

static inline bool begins_call(const char *line)
{
    return line[0] == LINE_CALL && line[1] == ' ';
}

// Parses calls for as long as they are in order, last under 10 ms, and have timestamps as long as
// the first. Those seldom gain a digit, so there is no need to look for their ends. Returns where
// it stopped.
static const char *parse_plain_calls(Decoder *decoder, const char *line, const char *end)
{
    if (!begins_call(line))
        return line;
    const char *first_time = find_blank(line + 2) + 1;
    const size_t digits = find_blank(first_time) - first_time;
    if (digits < 1 || digits > VECTOR_BYTES)
        return line;

    Batch *batch = &decoder->batch;
    BatchCall *const first = batch->calls + batch->call_count;
    BatchCall *call = first;
    uint64_t last_leave_ns = batch->call_count ? call[-1].leave_ns : 0;
    do {
        // Found on its own, so that the CPU can begin the next line before this one is done.
        const char *newline = find_newline(line, end);
        const char *symbol_end = find_blank(line + 2);
        const char *enter_end = symbol_end + 1 + digits;
        const char *leave_end = enter_end + 1 + digits;
        uint64_t times[2], duration_ns;
        const char *duration_end = parse_short_number(leave_end + 1, &duration_ns);
        if (!duration_end || symbol_end == line + 2 || *symbol_end != ' ' || *enter_end != ' ' ||
            *leave_end != ' ' || !vector_parse_two(enter_end, leave_end, digits, times) ||
            times[0] + duration_ns != times[1] || times[1] < last_leave_ns)
            break;

        *call = (BatchCall){.enter_ns = times[0], .leave_ns = last_leave_ns = times[1]};
        if (*duration_end != '\n') {
            if (*duration_end != ' ' || !newline || (uint8_t)newline[-1] <= ' ')
                break;
            call->values_offset = duration_end + 1 - batch->bytes;
            call->values_length = newline - (duration_end + 1);
        }
        call->function =
            name_cache_find_symbol(&decoder->names, (Span){line + 2, symbol_end - line - 2});
        call++;
        line = newline + 1;
    } while (begins_call(line));
    if (call > first) {
        first->details = decoder->pending_details;
        decoder->pending_details = 0;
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
        if (!decoder->pending_id)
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
