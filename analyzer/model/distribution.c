#include "analyzer/model/distribution.h"

#include <string.h>

enum {
    CROWD = DURATION_PAGE_NS * sizeof(uint64_t) / 2, // counters then take 2 bytes a duration
    // A log is sorted in when it is half as long as the sorted durations, but within these bounds.
    SHORTEST_LOG_BYTES = 4 << 10,
    LONGEST_LOG_BYTES = 8 << 20,
};

static void free_counters(Distribution *distribution)
{
    for (size_t page = 0; distribution->counters && page < NEAR_PAGES; page++)
        g_free(distribution->counters[page]);
    g_clear_pointer(&distribution->counters, g_free);
}

void distribution_clear(Distribution *distribution)
{
    free_counters(distribution);
    g_free(distribution->log.bytes);
    g_free(distribution->sorted.bytes);
    g_clear_pointer(&distribution->estimates, g_array_unref);
    *distribution = (Distribution){0};
}

static void add_counters_for_crowds(Distribution *distribution)
{
    uint64_t calls[NEAR_PAGES] = {0};
    for (PackedReader reader = packed_set_read(&distribution->sorted);
         packed_reader_next(&reader) && reader.item.ns >> DURATION_PAGE_BITS < NEAR_PAGES;)
        calls[reader.item.ns >> DURATION_PAGE_BITS] += reader.item.count;
    for (size_t page = 0; page < NEAR_PAGES; page++) {
        if (calls[page] < CROWD)
            continue;
        if (!distribution->counters)
            distribution->counters = g_new0(uint64_t *, NEAR_PAGES);
        if (!distribution->counters[page])
            distribution->counters[page] = g_new0(uint64_t, DURATION_PAGE_NS);
    }
}

static G_GNUC_NO_INLINE void make_room_in_log(Distribution *distribution)
{
    size_t wanted = CLAMP(distribution->sorted.length / 2, SHORTEST_LOG_BYTES, LONGEST_LOG_BYTES);
    if (distribution->log.length < wanted) {
        packed_log_grow(&distribution->log);
        return;
    }
    packed_set_take_log(&distribution->sorted, &distribution->log);
    add_counters_for_crowds(distribution);
}

void distribution_store(Distribution *distribution, uint64_t ns)
{
    if (G_UNLIKELY(packed_log_is_full(&distribution->log)))
        make_room_in_log(distribution);
    packed_log_add(&distribution->log, ns);
}

// Leaves all exact durations in `sorted`.
static void settle(Distribution *distribution)
{
    packed_set_take_log(&distribution->sorted, &distribution->log);
    g_free(distribution->log.bytes);
    distribution->log = (PackedLog){0};
    PackedSet counted = {0};
    for (size_t page = 0; distribution->counters && page < NEAR_PAGES; page++)
        if (distribution->counters[page])
            packed_set_add_counts(&counted, page * DURATION_PAGE_NS, distribution->counters[page],
                                  DURATION_PAGE_NS);
    packed_set_absorb(&distribution->sorted, &counted);
    free_counters(distribution);
}

static void append_estimates(Distribution *distribution, const void *estimates, size_t length)
{
    if (!distribution->estimates)
        distribution->estimates = g_array_new(false, false, sizeof(DurationCount));
    g_array_append_vals(distribution->estimates, estimates, length);
}

void distribution_add_estimates(Distribution *distribution, const DurationCount *estimates,
                                size_t length, uint64_t total_ns, uint64_t min_ns, uint64_t max_ns)
{
    uint64_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += estimates[i].count;
    if (!count)
        return;
    distribution_add_sums(distribution, count, total_ns, min_ns, max_ns);
    append_estimates(distribution, estimates, length);
}

void distribution_absorb(Distribution *into, Distribution *from)
{
    if (from->count)
        distribution_add_sums(into, from->count, from->total_ns, from->min_ns, from->max_ns);
    settle(from);
    packed_set_absorb(&into->sorted, &from->sorted);
    if (from->estimates)
        append_estimates(into, from->estimates->data, from->estimates->len);
    distribution_clear(from);
}

bool distribution_is_exact(const Distribution *distribution)
{
    return !distribution->estimates;
}

static int compare_estimates(const void *left, const void *right)
{
    uint64_t a = ((const DurationCount *)left)->ns;
    uint64_t b = ((const DurationCount *)right)->ns;
    return (a > b) - (a < b);
}

void distribution_visit(const Distribution *distribution, DurationVisitor visitor, void *context)
{
    settle((Distribution *)distribution);
    GArray *estimates = distribution->estimates;
    if (estimates)
        g_array_sort(estimates, compare_estimates);
    PackedReader exact = packed_set_read(&distribution->sorted);
    bool has_exact = packed_reader_next(&exact);
    for (size_t i = 0; estimates && i < estimates->len; i++) {
        DurationCount estimate = g_array_index(estimates, DurationCount, i);
        for (; has_exact && exact.item.ns < estimate.ns; has_exact = packed_reader_next(&exact))
            visitor(context, exact.item.ns, exact.item.count);
        visitor(context, estimate.ns, estimate.count);
    }
    for (; has_exact; has_exact = packed_reader_next(&exact))
        visitor(context, exact.item.ns, exact.item.count);
}

// Steps through ascending marks, which are ranks or limits.
typedef struct {
    const uint64_t *marks;
    uint64_t *results;
    size_t next, length;
    uint64_t seen;
} Sweep;

static void pick_ranks(void *context, uint64_t ns, uint64_t count)
{
    Sweep *sweep = context;
    sweep->seen += count;
    while (sweep->next < sweep->length && sweep->marks[sweep->next] <= sweep->seen)
        sweep->results[sweep->next++] = ns;
}

void distribution_at_ranks(const Distribution *distribution, const uint64_t *ranks, uint64_t *ns,
                           size_t length)
{
    Sweep sweep = {.marks = ranks, .results = ns, .length = length};
    distribution_visit(distribution, pick_ranks, &sweep);
    // The extremes are exact even where their neighbours are estimates.
    for (size_t i = 0; i < length; i++) {
        if (ranks[i] <= 1)
            ns[i] = distribution->min_ns;
        else if (ranks[i] >= distribution->count || i >= sweep.next)
            ns[i] = distribution->max_ns;
    }
}

uint64_t distribution_rank(const Distribution *distribution, uint32_t parts_per_million)
{
    uint64_t rank = ((unsigned __int128)distribution->count * parts_per_million + 999999) / 1000000;
    return MAX(rank, 1);
}

uint64_t distribution_percentile(const Distribution *distribution, uint32_t parts_per_million)
{
    uint64_t rank = distribution_rank(distribution, parts_per_million);
    uint64_t ns = 0;
    distribution_at_ranks(distribution, &rank, &ns, 1);
    return ns;
}

static void fill_bins(void *context, uint64_t ns, uint64_t count)
{
    Sweep *sweep = context;
    while (sweep->next < sweep->length && sweep->marks[sweep->next] < ns)
        sweep->next++;
    sweep->results[sweep->next] += count;
}

void distribution_bin(const Distribution *distribution, const uint64_t *limits, uint64_t *counts,
                      size_t limit_count)
{
    memset(counts, 0, (limit_count + 1) * sizeof *counts);
    Sweep sweep = {.marks = limits, .results = counts, .length = limit_count};
    distribution_visit(distribution, fill_bins, &sweep);
}
