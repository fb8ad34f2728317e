#include "analyzer/studies/heap_peak.h"

typedef struct {
    uint64_t time_ns;
    double bytes;
} Release;

static int compare_releases(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const Release *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

PeakFinder peak_finder_new(void)
{
    return (PeakFinder){.releases = g_sequence_new(g_free)};
}

void peak_finder_clear(PeakFinder *finder)
{
    g_clear_pointer(&finder->releases, g_sequence_free);
}

uint64_t allocation_release_ns(const Event *allocation)
{
    if (allocation->object.allocation.is_folded)
        return 0;
    return allocation->object.allocation.freed_ns ?: allocation->thread->process->end_ns ?: UINT64_MAX;
}

static void release_until(PeakFinder *finder, uint64_t time_ns)
{
    while (!g_sequence_is_empty(finder->releases)) {
        GSequenceIter *first = g_sequence_get_begin_iter(finder->releases);
        const Release *release = g_sequence_get(first);
        if (release->time_ns > time_ns)
            return;
        finder->bytes -= release->bytes;
        finder->samples--;
        g_sequence_remove(first);
    }
}

void peak_finder_add(PeakFinder *finder, const Event *allocation)
{
    Release release = {allocation_release_ns(allocation), allocation->object.allocation.bytes};
    if (release.time_ns <= allocation->start_ns)
        return;
    release_until(finder, allocation->start_ns);
    finder->bytes += release.bytes;
    finder->samples++;
    if (release.time_ns != UINT64_MAX)
        g_sequence_insert_sorted(finder->releases, g_memdup2(&release, sizeof release),
                                 compare_releases, NULL);
    if (finder->bytes > finder->peak.bytes)
        finder->peak = (HeapPeak){finder->bytes, allocation->start_ns, finder->samples,
                                  allocation->thread->process->run};
}
