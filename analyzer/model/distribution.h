// A set of durations, kept exactly in 1 to 3 bytes each, and in less where they crowd together.
// Durations that are known only by their histogram bucket can be mixed in.
#pragma once

#include "analyzer/model/packed.h"

// Among the shortest durations, each crowded page of them gets a counter for every nanosecond.
enum { DURATION_PAGE_BITS = 9, DURATION_PAGE_NS = 1 << DURATION_PAGE_BITS, NEAR_PAGES = 64 };

// All zeros is an empty one.
typedef struct {
    uint64_t count, total_ns, min_ns, max_ns; // exact, whatever was added
    // Private. A duration goes to its counter or else to the log, and from either into `sorted`.
    uint64_t **counters; // NULL, or for each of NEAR_PAGES its counters or NULL
    PackedLog log;
    PackedSet sorted;
    GArray *estimates; // of DurationCount
} Distribution;

void distribution_clear(Distribution *distribution);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Distribution, distribution_clear)

void distribution_store(Distribution *distribution, uint64_t ns);

// The counters of the page that `ns` lies in, or NULL if it has none yet. Whoever adds to them must
// also call distribution_add_sums.
static inline uint64_t *distribution_find_counters(const Distribution *distribution, uint64_t ns)
{
    return distribution->counters && ns < NEAR_PAGES * DURATION_PAGE_NS
               ? distribution->counters[ns >> DURATION_PAGE_BITS]
               : NULL;
}

// `count` is not 0.
static inline void distribution_add_sums(Distribution *distribution, uint64_t count,
                                         uint64_t total_ns, uint64_t min_ns, uint64_t max_ns)
{
    if (G_UNLIKELY(!distribution->count || min_ns < distribution->min_ns))
        distribution->min_ns = min_ns;
    if (G_UNLIKELY(max_ns > distribution->max_ns))
        distribution->max_ns = max_ns;
    distribution->count += count;
    distribution->total_ns += total_ns;
}

static inline void distribution_add(Distribution *distribution, uint64_t ns)
{
    uint64_t *counters = distribution_find_counters(distribution, ns);
    distribution_add_sums(distribution, 1, ns, ns, ns);
    if (G_LIKELY(counters))
        counters[ns % DURATION_PAGE_NS]++;
    else
        distribution_store(distribution, ns);
}

// Adds durations that are only estimates, with their exact sum and extremes.
void distribution_add_estimates(Distribution *distribution, const DurationCount *estimates,
                                size_t length, uint64_t total_ns, uint64_t min_ns, uint64_t max_ns);
// Moves all of `from`, which is left empty.
void distribution_absorb(Distribution *into, Distribution *from);

bool distribution_is_exact(const Distribution *distribution);

// Visits the durations from the shortest up. One may come several times in a row. Like all below,
// it puts the distribution in order, so only one thread at a time may use it.
typedef void (*DurationVisitor)(void *context, uint64_t ns, uint64_t count);
void distribution_visit(const Distribution *distribution, DurationVisitor visitor, void *context);

// Finds the rank-th smallest duration, counting from 1, for ranks in ascending order. One visit
// serves them all.
void distribution_at_ranks(const Distribution *distribution, const uint64_t *ranks, uint64_t *ns,
                           size_t length);
// The nearest rank: ceil(count * parts_per_million / 1,000,000), and at least 1.
uint64_t distribution_rank(const Distribution *distribution, uint32_t parts_per_million);
// 0 if the distribution is empty.
uint64_t distribution_percentile(const Distribution *distribution, uint32_t parts_per_million);
// counts[i] becomes the number of durations above limits[i - 1] and up to limits[i]. The limits
// ascend, and `counts` has one more element, for all above the last.
void distribution_bin(const Distribution *distribution, const uint64_t *limits, uint64_t *counts,
                      size_t limit_count);
