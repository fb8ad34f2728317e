#include "analyzer/studies/tail_victims.h"

// Most sampled calls are victims, so their median is what a sample costs. One that is slow for a
// reason of its own is this much further from the typical time, and in code that no victim is in.
static const double LEAST_EXCESS = 1.5;

typedef struct {
    uint64_t ns;
    const Function *function; // the innermost of its first sample; NULL if it has none
} Hit;

static int compare_hits(const void *left, const void *right)
{
    const Hit *a = left, *b = right;
    return (a->ns > b->ns) - (a->ns < b->ns);
}

static Hit find_hit(EventCursor *samples, const CallSpan *span)
{
    event_cursor_seek(samples, span->thread, span->enter_ns, span->leave_ns);
    const Event *sample = event_cursor_next(samples);
    return (Hit){span->leave_ns - span->enter_ns,
                 sample ? sample->stack->places[0]->function : NULL};
}

bool victims_remove(const Slicer *slicer, GArray *spans, uint64_t typical_ns, GError **error)
{
    g_autoptr(EventCursor) samples = event_cursor_new(slicer->graph->recording, EVENT_SAMPLE);
    g_autofree Hit *all = g_new(Hit, spans->len), *sampled = g_new(Hit, spans->len);
    size_t count = 0, kept = 0;
    for (size_t i = 0; i < spans->len; i++) {
        all[i] = find_hit(samples, &g_array_index(spans, CallSpan, i));
        if (all[i].function)
            sampled[count++] = all[i];
    }
    if (!event_cursor_check(samples, error))
        return false;
    if (!count)
        return true;
    qsort(sampled, count, sizeof *sampled, compare_hits);
    g_autoptr(GHashTable) usual = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i <= count / 2; i++)
        g_hash_table_add(usual, (void *)sampled[i].function);
    const Hit *median = &sampled[count / 2];
    double least_ns = typical_ns + LEAST_EXCESS * ((double)median->ns - typical_ns);
    for (size_t i = 0; i < spans->len; i++)
        if (!all[i].function ||
            (all[i].ns >= least_ns && !g_hash_table_contains(usual, all[i].function)))
            g_array_index(spans, CallSpan, kept++) = g_array_index(spans, CallSpan, i);
    g_array_set_size(spans, kept);
    return true;
}
