#include "analyzer/model/distribution.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_FEW = 256,
    COUNTER_BYTES = DURATION_PAGE_NS * sizeof(uint64_t),
    LONGEST_LIST = COUNTER_BYTES / sizeof(uint16_t),
    LONGEST_SORTED_LIST = 24, // longer ones are counted instead
};

static bool has_counters(const DurationPage *page)
{
    return page->data && !page->capacity;
}

static void free_page(void *page)
{
    g_free(((DurationPage *)page)->data);
    g_free(page);
}

void distribution_clear(Distribution *distribution)
{
    for (size_t i = 0; distribution->near && i < NEAR_PAGES; i++)
        g_free(distribution->near[i].data);
    g_free(distribution->near);
    g_free(distribution->few);
    g_clear_pointer(&distribution->far, g_hash_table_unref);
    g_clear_pointer(&distribution->estimates, g_array_unref);
    *distribution = (Distribution){0};
}

static void count_list(const DurationPage *page, uint64_t *counters)
{
    for (size_t i = 0; i < page->length; i++)
        counters[((const uint16_t *)page->data)[i]]++;
}

static void page_add(DurationPage *page, uint16_t offset)
{
    if (page->length == LONGEST_LIST) {
        uint64_t *counters = g_malloc0(COUNTER_BYTES);
        count_list(page, counters);
        g_free(page->data);
        *page = (DurationPage){.data = counters};
    }
    if (has_counters(page)) {
        ((uint64_t *)page->data)[offset]++;
        return;
    }
    if (page->length == page->capacity) {
        page->capacity = MIN(page->capacity + page->capacity / 4 + 12, LONGEST_LIST);
        page->data = g_renew(uint16_t, page->data, page->capacity);
    }
    ((uint16_t *)page->data)[page->length++] = offset;
}

static DurationPage *find_page(Distribution *distribution, uint64_t number)
{
    if (number < NEAR_PAGES)
        return &distribution->near[number];
    if (!distribution->far)
        distribution->far = g_hash_table_new_full(NULL, NULL, NULL, free_page);
    DurationPage *page = g_hash_table_lookup(distribution->far, GSIZE_TO_POINTER(number));
    if (!page) {
        page = g_new0(DurationPage, 1);
        g_hash_table_insert(distribution->far, GSIZE_TO_POINTER(number), page);
    }
    return page;
}

static void store_in_page(Distribution *distribution, uint64_t ns)
{
    page_add(find_page(distribution, ns >> DURATION_PAGE_BITS), ns % DURATION_PAGE_NS);
}

static void begin_pages(Distribution *distribution)
{
    distribution->near = g_new0(DurationPage, NEAR_PAGES);
    for (size_t i = 0; i < distribution->few_count; i++)
        store_in_page(distribution, distribution->few[i]);
    g_clear_pointer(&distribution->few, g_free);
    distribution->few_count = 0;
}

void distribution_store(Distribution *distribution, uint64_t ns)
{
    uint32_t count = distribution->few_count;
    if (count == MOST_FEW)
        begin_pages(distribution);
    if (distribution->near) {
        store_in_page(distribution, ns);
        return;
    }
    if ((count & (count - 1)) == 0)
        distribution->few = g_renew(uint64_t, distribution->few, MAX(2 * count, 1));
    distribution->few[distribution->few_count++] = ns;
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

static void absorb_page(DurationPage *into, DurationPage *from)
{
    if (!into->data || (has_counters(from) && !has_counters(into))) {
        DurationPage smaller = *into;
        *into = *from;
        *from = smaller;
    }
    for (size_t i = 0; has_counters(from) && i < DURATION_PAGE_NS; i++)
        ((uint64_t *)into->data)[i] += ((const uint64_t *)from->data)[i];
    for (size_t i = 0; i < from->length; i++)
        page_add(into, ((const uint16_t *)from->data)[i]);
    g_clear_pointer(&from->data, g_free);
}

static void absorb_far_page(void *number, void *page, void *into)
{
    absorb_page(find_page(into, GPOINTER_TO_SIZE(number)), page);
}

void distribution_absorb(Distribution *into, Distribution *from)
{
    if (from->count)
        distribution_add_sums(into, from->count, from->total_ns, from->min_ns, from->max_ns);
    if (from->near && !into->near)
        begin_pages(into);
    for (size_t i = 0; i < from->few_count; i++)
        distribution_store(into, from->few[i]);
    for (size_t i = 0; from->near && i < NEAR_PAGES; i++)
        absorb_page(&into->near[i], &from->near[i]);
    if (from->far)
        g_hash_table_foreach(from->far, absorb_far_page, into);
    if (from->estimates)
        append_estimates(into, from->estimates->data, from->estimates->len);
    distribution_clear(from);
}

bool distribution_is_exact(const Distribution *distribution)
{
    return !distribution->estimates;
}

// Weaves the estimates into the exact durations.
typedef struct {
    DurationVisitor visitor;
    void *context;
    const DurationCount *estimates;
    size_t estimate_count;
} Visit;

static void visit_estimates_up_to(Visit *visit, uint64_t ns)
{
    for (; visit->estimate_count && visit->estimates->ns <= ns; visit->estimate_count--) {
        visit->visitor(visit->context, visit->estimates->ns, visit->estimates->count);
        visit->estimates++;
    }
}

static void visit_exact(Visit *visit, uint64_t ns, uint64_t count)
{
    visit_estimates_up_to(visit, ns);
    visit->visitor(visit->context, ns, count);
}

static void sort_offsets(uint16_t *offsets, size_t length)
{
    for (size_t i = 1; i < length; i++) {
        uint16_t offset = offsets[i];
        size_t place = i;
        for (; place > 0 && offsets[place - 1] > offset; place--)
            offsets[place] = offsets[place - 1];
        offsets[place] = offset;
    }
}

static void visit_page(Visit *visit, uint64_t number, const DurationPage *page)
{
    uint64_t start_ns = number << DURATION_PAGE_BITS;
    if (!has_counters(page) && page->length <= LONGEST_SORTED_LIST) {
        sort_offsets(page->data, page->length);
        for (size_t i = 0; i < page->length; i++)
            visit_exact(visit, start_ns + ((const uint16_t *)page->data)[i], 1);
        return;
    }
    uint64_t counted[DURATION_PAGE_NS] = {0};
    count_list(page, counted);
    const uint64_t *counters = has_counters(page) ? page->data : counted;
    for (size_t i = 0; i < DURATION_PAGE_NS; i++)
        if (counters[i])
            visit_exact(visit, start_ns + i, counters[i]);
}

// Also orders page numbers that stand in pointers, and DurationCounts by their first member.
static int compare_numbers(const void *left, const void *right)
{
    uint64_t a, b;
    memcpy(&a, left, sizeof a);
    memcpy(&b, right, sizeof b);
    return (a > b) - (a < b);
}

void distribution_visit(const Distribution *distribution, DurationVisitor visitor, void *context)
{
    Visit visit = {.visitor = visitor, .context = context};
    if (distribution->estimates) {
        g_array_sort(distribution->estimates, compare_numbers);
        visit.estimates = (const DurationCount *)distribution->estimates->data;
        visit.estimate_count = distribution->estimates->len;
    }
    if (distribution->few)
        qsort(distribution->few, distribution->few_count, sizeof(uint64_t), compare_numbers);
    for (size_t i = 0; distribution->few && i < distribution->few_count; i++)
        visit_exact(&visit, distribution->few[i], 1);
    for (size_t i = 0; distribution->near && i < NEAR_PAGES; i++)
        visit_page(&visit, i, &distribution->near[i]);
    if (distribution->far) {
        guint count;
        g_autofree void **numbers = g_hash_table_get_keys_as_array(distribution->far, &count);
        qsort(numbers, count, sizeof(void *), compare_numbers);
        for (size_t i = 0; i < count; i++)
            visit_page(&visit, GPOINTER_TO_SIZE(numbers[i]),
                       g_hash_table_lookup(distribution->far, numbers[i]));
    }
    visit_estimates_up_to(&visit, UINT64_MAX);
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
