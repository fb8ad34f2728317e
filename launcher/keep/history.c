#include "launcher/keep/history.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/format/files.h"
#include "launcher/keep/files.h"

enum { MOST_PERIODS = 2048, LONGEST_PERIOD_S = 1 << 30 };

struct History {
    int folder, descriptor;
    uint32_t number, thread_count;
    uint64_t budget;   // it is raised if even a single period does not fit
    GByteArray *bytes; // the whole file
    size_t written;
    bool is_reserved;
    bool is_outdated; // the file must be replaced
};

static KeptHeader *header_of(const GByteArray *bytes)
{
    return (KeptHeader *)bytes->data;
}

static GByteArray *begin_file(uint32_t period_s)
{
    KeptHeader header = {HISTORY_MAGIC, KEPT_VERSION, .period_s = period_s};
    return g_byte_array_append(g_byte_array_new(), (const guint8 *)&header, sizeof header);
}

History *history_new(int folder, uint64_t budget_bytes)
{
    History history = {folder, -1, .budget = budget_bytes, .bytes = begin_file(1)};
    return g_memdup2(&history, sizeof history);
}

void history_free(History *history)
{
    if (history->descriptor >= 0)
        close(history->descriptor);
    g_byte_array_unref(history->bytes);
    g_free(history);
}

uint32_t history_number(const History *history)
{
    return history->number;
}

uint64_t history_footprint(const History *history)
{
    return 2 * history->budget;
}

void history_reserve(History *history)
{
    GByteArray *bytes = history->bytes;
    size_t size = bytes->len;
    if (!history->is_reserved && size < history->budget) {
        memset(g_byte_array_set_size(bytes, history->budget)->data + size, 0,
               history->budget - size);
        g_byte_array_set_size(bytes, size);
    }
    history->is_reserved = true;
}

static void put(GByteArray *bytes, const void *data, size_t size)
{
    g_byte_array_append(bytes, data, size);
}

static void end_block(GByteArray *bytes, size_t start)
{
    put(bytes, &(uint64_t){0}, -bytes->len % KEPT_ALIGNMENT);
    ((BlockStart *)(bytes->data + start))->size = bytes->len - start;
}

uint32_t history_add_thread(History *history, const KeptThread *thread)
{
    HistoryThread block = {{HISTORY_THREAD, sizeof block}, *thread};
    block.thread.history_id = ++history->thread_count;
    put(history->bytes, &block, sizeof block);
    return history->thread_count;
}

static uint8_t *put_number(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = number | 0x80;
    *at++ = number;
    return at;
}

static void put_tally(GByteArray *bytes, const HistoryTally *head, const Histogram *durations)
{
    HistoryTally tally = *head;
    uint8_t buckets[HISTOGRAM_BUCKETS * 12];
    uint8_t *end = buckets;
    tally.block.kind = HISTORY_TALLY;
    tally.bucket_count = 0;
    unsigned last = 0, greatest = histogram_bucket(durations->max_ns);
    for (unsigned bucket = histogram_bucket(durations->min_ns); bucket <= greatest; bucket++) {
        const uint64_t *row = durations->rows[bucket / HISTOGRAM_COLUMNS];
        if (!row || !row[bucket % HISTOGRAM_COLUMNS])
            continue;
        end = put_number(put_number(end, bucket - last), row[bucket % HISTOGRAM_COLUMNS]);
        last = bucket;
        tally.bucket_count++;
    }
    tally.start_s &= -header_of(bytes)->period_s;
    tally.total_ns = durations->total_ns;
    tally.min_ns = durations->min_ns;
    tally.max_ns = durations->max_ns;
    size_t start = bytes->len;
    put(bytes, &tally, sizeof tally);
    put(bytes, buckets, end - buckets);
    end_block(bytes, start);
}

void history_add_tally(History *history, const HistoryTally *tally, const Histogram *durations)
{
    put_tally(history->bytes, tally, durations);
}

static int compare_tallies(const void *left, const void *right, void *period_s)
{
    const HistoryTally *a = *(HistoryTally *const *)left, *b = *(HistoryTally *const *)right;
    uint32_t mask = -*(const uint32_t *)period_s;
    if ((a->start_s ^ b->start_s) & mask)
        return a->start_s < b->start_s ? -1 : 1;
    if (a->hook_list != b->hook_list)
        return a->hook_list < b->hook_list ? -1 : 1;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

// The same file with one tally for each period, thread and function.
static GByteArray *merge(const GByteArray *old, uint32_t period_s, uint32_t *periods)
{
    GByteArray *bytes = begin_file(period_s);
    g_autoptr(GPtrArray) tallies = g_ptr_array_new();
    for (size_t at = sizeof(KeptHeader); at < old->len;) {
        BlockStart *block = (BlockStart *)(old->data + at);
        if (block->kind == HISTORY_TALLY)
            g_ptr_array_add(tallies, block);
        else
            put(bytes, block, block->size);
        at += block->size;
    }
    g_ptr_array_sort_with_data(tallies, compare_tallies, &period_s);
    Histogram sum = HISTOGRAM_EMPTY;
    *periods = 0;
    for (size_t i = 0; i < tallies->len; i++) {
        const HistoryTally *tally = tallies->pdata[i];
        for (HistoryBuckets each = history_buckets_of(tally); history_buckets_next(&each);)
            *histogram_counter(&sum, each.bucket) += each.count;
        histogram_add_sums(&sum, tally->total_ns, tally->min_ns, tally->max_ns);
        if (i + 1 < tallies->len &&
            !compare_tallies(tallies->pdata + i, tallies->pdata + i + 1, &period_s))
            continue;
        put_tally(bytes, tally, &sum);
        histogram_clear(&sum);
        *periods = 1 + tally->start_s / period_s;
    }
    return bytes;
}

static void compact(History *history)
{
    for (uint32_t period_s = header_of(history->bytes)->period_s;; period_s *= 2) {
        uint32_t periods;
        g_autoptr(GByteArray) merged = merge(history->bytes, period_s, &periods);
        put(g_byte_array_set_size(history->bytes, 0), merged->data, merged->len);
        // A damaged time could leave two of even the longest periods.
        if (periods <= 1 || period_s == LONGEST_PERIOD_S ||
            (periods <= MOST_PERIODS && merged->len <= history->budget / 4 * 3))
            break;
    }
    history->budget = MAX(history->budget, history->bytes->len / 3 * 4);
    history->is_outdated = true;
}

static bool replace(History *history)
{
    g_autofree char *name = g_strdup_printf(FILE_HISTORY_PREFIX "%u", history->number);
    g_autofree char *new_name = g_strconcat(name, ".new", NULL);
    unlinkat(history->folder, new_name, 0);
    int descriptor = kept_file_create(history->folder, new_name);
    if (descriptor < 0)
        return false;
    if (!kept_file_append(descriptor, 0, history->bytes->data, history->bytes->len) ||
        renameat(history->folder, new_name, history->folder, name) != 0) {
        int cause = errno;
        close(descriptor);
        unlinkat(history->folder, new_name, 0);
        errno = cause;
        return false;
    }
    close(history->descriptor);
    history->descriptor = descriptor;
    history->is_outdated = false;
    return true;
}

// Takes the first number that is free.
static bool create(History *history)
{
    for (history->number = 0; history->number < KEPT_MOST_HISTORIES; history->number++) {
        g_autofree char *name = g_strdup_printf(FILE_HISTORY_PREFIX "%u", history->number);
        history->descriptor = kept_file_create(history->folder, name);
        if (history->descriptor >= 0 || errno != EEXIST)
            break;
    }
    return history->descriptor >= 0;
}

bool history_write(History *history)
{
    if (history->bytes->len > history->budget)
        compact(history);
    if (history->descriptor < 0 && !create(history))
        return false;
    const GByteArray *bytes = history->bytes;
    history->is_outdated |= kept_file_is_truncated(history->descriptor, history->written);
    bool ok = history->is_outdated
                  ? replace(history)
                  : kept_file_append(history->descriptor, history->written,
                                     bytes->data + history->written, bytes->len - history->written);
    if (ok)
        history->written = bytes->len;
    return ok;
}
