#include "launcher/keep/chunk.h"

#include "launcher/drain/batch.h"

Chunk *chunk_new(uint64_t number, const KeptThread *thread, uint64_t epoch)
{
    Chunk chunk = {number, *thread, .times = {UINT64_MAX, 0}, .first_end_ns = UINT64_MAX,
                   .epoch = epoch};
    return g_memdup2(&chunk, sizeof chunk);
}

void chunk_free(Chunk *chunk)
{
    g_free(chunk->words);
    g_free(chunk);
}

void chunk_append(Chunk *chunk, const uint64_t *words, size_t count)
{
    if (chunk->count + count > chunk->capacity) {
        chunk->capacity = MAX(chunk->count + count, MIN(2 * chunk->capacity, CHUNK_WORDS));
        chunk->words = g_renew(uint64_t, chunk->words, chunk->capacity);
    }
    memcpy(chunk->words + chunk->count, words, count * sizeof *words);
    chunk->count += count;
}

void chunk_seal(Chunk *chunk)
{
    chunk->words = g_renew(uint64_t, chunk->words, chunk->capacity = chunk->count);
}

size_t chunk_memory(const Chunk *chunk)
{
    enum { ALLOCATORS_OWN = 64 }; // for two blocks, which matters where threads are short-lived
    return ALLOCATORS_OWN + sizeof *chunk + chunk->capacity * sizeof *chunk->words;
}

bool record_line_numbers(const uint64_t *record, uint64_t *numbers, size_t count)
{
    const char *at = (const char *)(record + 1) + 1;
    const char *end = (const char *)(record + record_words(*record));
    for (size_t i = 0; i < count; i++) {
        if (end - at < 2 || *at++ != ' ' || !g_ascii_isdigit(*at))
            return false;
        for (numbers[i] = 0; at < end && g_ascii_isdigit(*at); at++)
            numbers[i] = 10 * numbers[i] + (*at - '0');
    }
    return true;
}

bool record_find_times(const uint64_t *record, TimeRange *times)
{
    uint64_t numbers[2] = {0};
    switch (binary_head_kind(*record)) {
    case BINARY_START:
    case BINARY_EPOCH:
    case BINARY_TORN:
        return false;
    case BINARY_LINE:
        if (!(record_line_type(record) == LINE_PAUSE && record_line_numbers(record, numbers, 2)) &&
            !(record_line_type(record) == LINE_SAVE && record_line_numbers(record, numbers, 1)))
            return false;
        *times = (TimeRange){numbers[0], numbers[0] + numbers[1]};
        break;
    default: // every other kind begins with its start and its end
        if (binary_head_payload_words(*record) < 2)
            return false;
        *times = (TimeRange){record[1], record[2]};
    }
    return times->from_ns <= times->to_ns;
}

// Answers for one record after another, which mostly end in order.
typedef struct {
    const GArray *wanted;
    TimeRange known;   // for the records that end in this time,
    uint64_t limit_ns; // those are wanted that start before this
} Sieve;

static void move_sieve(Sieve *sieve, uint64_t end_ns)
{
    const TimeRange *all = (const TimeRange *)sieve->wanted->data;
    size_t next = intervals_find(sieve->wanted, end_ns);
    next += next < sieve->wanted->len && all[next].from_ns <= end_ns;
    sieve->known.from_ns = next ? all[next - 1].from_ns : 0;
    sieve->known.to_ns = next < sieve->wanted->len ? all[next].from_ns - 1 : UINT64_MAX;
    sieve->limit_ns = next ? all[next - 1].to_ns + 1 : 0;
}

static inline bool passes(Sieve *sieve, TimeRange times)
{
    if (G_UNLIKELY(times.to_ns < sieve->known.from_ns || times.to_ns > sieve->known.to_ns))
        move_sieve(sieve, times.to_ns);
    return times.from_ns < sieve->limit_ns;
}

static uint64_t *put(uint64_t *out, const void *words, size_t count)
{
    return (uint64_t *)memcpy(out, words, count * sizeof *out) + count;
}

// A reader may have any block without the earlier ones, so each says that waits are recorded.
static uint64_t *put_preamble(uint64_t *out, const Chunk *chunk)
{
    *out++ = binary_head(BINARY_EPOCH, 0, chunk->epoch);
    if (!chunk->waits.threshold_ns && !chunk->waits.end_ns)
        return out;
    *out++ = binary_head(BINARY_WAITS, sizeof chunk->waits / 8, WAITS_BEGIN);
    return put(out, &chunk->waits, sizeof chunk->waits / 8);
}

bool chunk_select(Chunk *chunk, const GArray *wanted, GByteArray *block, uint64_t *end_ns)
{
    g_byte_array_set_size(block,
                          sizeof(KeptRecords) + sizeof chunk->waits + 8 * (chunk->count + 2));
    KeptRecords *kept = (KeptRecords *)block->data;
    uint64_t *out = put_preamble(kept->words, chunk);
    Sieve sieve = {wanted, .known = {1, 0}};
    uint64_t epoch = chunk->epoch, written_epoch = epoch, latest_ns = 0;
    size_t taken = 0;
    bool has_left_out = false;
    const uint64_t *details = NULL, *end = chunk->words + chunk->count;
    for (const uint64_t *record = chunk->words; record < end; record += record_words(*record)) {
        TimeRange times;
        if (G_LIKELY(binary_is_short_call(*record))) {
            times.to_ns = binary_short_leave(*record, epoch);
            times.from_ns = times.to_ns - binary_short_duration(*record);
        } else if (!record_find_times(record, &times)) {
            if (binary_head_kind(*record) == BINARY_EPOCH)
                epoch = binary_head_value(*record);
            else if (record_line_type(record) == LINE_DETAILS)
                details = record;
            continue;
        }
        if (passes(&sieve, times)) {
            if (epoch != written_epoch)
                *out++ = binary_head(BINARY_EPOCH, 0, written_epoch = epoch);
            if (details)
                out = put(out, details, record_words(*details));
            out = put(out, record, record_words(*record));
            latest_ns = MAX(latest_ns, times.to_ns);
            taken++;
        } else {
            has_left_out = true;
        }
        details = NULL;
    }
    chunk->is_all_kept = !has_left_out;
    if (taken <= chunk->kept_records)
        return false;
    chunk->kept_records = taken;
    *kept = (KeptRecords){{KEPT_RECORDS, (char *)out - (char *)kept}, chunk->number, chunk->thread};
    *end_ns = latest_ns;
    return true;
}
