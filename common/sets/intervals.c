#include "common/sets/intervals.h"

GArray *intervals_new(void)
{
    return g_array_new(false, false, sizeof(TimeRange));
}

static int compare_starts(const void *left, const void *right)
{
    const TimeRange *a = left, *b = right;
    return (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

void intervals_settle(GArray *intervals)
{
    g_array_sort(intervals, compare_starts);
    TimeRange *all = (TimeRange *)intervals->data;
    size_t count = 0;
    for (size_t i = 0; i < intervals->len; i++) {
        if (count && all[i].from_ns <= all[count - 1].to_ns)
            all[count - 1].to_ns = MAX(all[count - 1].to_ns, all[i].to_ns);
        else
            all[count++] = all[i];
    }
    g_array_set_size(intervals, count);
}

size_t intervals_find(const GArray *intervals, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = intervals->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (g_array_index(intervals, TimeRange, middle).to_ns >= time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool intervals_touch(const GArray *intervals, uint64_t from_ns, uint64_t to_ns)
{
    size_t index = intervals_find(intervals, from_ns);
    return index < intervals->len && g_array_index(intervals, TimeRange, index).from_ns <= to_ns;
}

bool intervals_cover(const GArray *intervals, uint64_t from_ns, uint64_t to_ns)
{
    size_t index = intervals_find(intervals, to_ns);
    return index < intervals->len && g_array_index(intervals, TimeRange, index).from_ns <= from_ns;
}

uint64_t intervals_measure(const GArray *intervals, uint64_t from_ns, uint64_t to_ns)
{
    const TimeRange *all = (const TimeRange *)intervals->data;
    uint64_t ns = 0;
    for (size_t i = intervals_find(intervals, from_ns);
         i < intervals->len && all[i].from_ns < to_ns; i++)
        ns += MIN(all[i].to_ns, to_ns) - MAX(all[i].from_ns, from_ns);
    return ns;
}
