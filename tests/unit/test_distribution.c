// Distributions against sorting.
#include "analyzer/model/distribution.h"

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

// Crowds, spreads and far outliers, so that every kind of page occurs.
static uint64_t draw(GRand *chance, unsigned widest_bits)
{
    uint64_t bits = (uint64_t)g_rand_int(chance) << 32 | g_rand_int(chance);
    switch (g_rand_int_range(chance, 0, 4)) {
    case 0:
        return 40 + bits % 30;
    case 1:
        return 1000000 + bits % 600;
    default:
        return bits >> (64 - g_rand_int_range(chance, 1, widest_bits));
    }
}

static void check_one(GRand *chance, size_t count)
{
    Distribution parts[3] = {0};
    g_autofree uint64_t *sorted = g_new(uint64_t, count);
    uint64_t total_ns = 0;
    unsigned widest_bits = g_rand_int_range(chance, 2, 48);
    for (size_t i = 0; i < count; i++) {
        total_ns += sorted[i] = draw(chance, widest_bits);
        // Parts of very different sizes, to merge each form with each other.
        distribution_add(&parts[i % 50 == 0 ? 0 : i % 7 == 0 ? 1 : 2], sorted[i]);
    }
    size_t first = g_rand_int_range(chance, 0, 3);
    Distribution *all = &parts[first];
    distribution_absorb(all, &parts[(first + 1) % 3]);
    distribution_absorb(all, &parts[(first + 2) % 3]);
    qsort(sorted, count, sizeof *sorted, compare);

    g_autofree uint64_t *ranks = g_new(uint64_t, count);
    g_autofree uint64_t *found = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        ranks[i] = i + 1;
    distribution_at_ranks(all, ranks, found, count);
    g_assert_cmpmem(found, count * sizeof *found, sorted, count * sizeof *sorted);
    g_assert_cmpuint(all->count, ==, count);
    g_assert_cmpuint(all->total_ns, ==, total_ns);
    g_assert_true(distribution_is_exact(all));
    distribution_clear(all);
}

static void test_every_rank(void)
{
    static const size_t counts[] = {1, 2, 255, 256, 257, 300, 3000, 12000, 80000};
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (size_t round = 0; round < 3 * G_N_ELEMENTS(counts); round++)
        check_one(chance, counts[round % G_N_ELEMENTS(counts)]);
}

static void test_extremes(void)
{
    g_auto(Distribution) durations = {0};
    for (size_t i = 0; i < 9000; i++)
        distribution_add(&durations, (uint64_t[]){0, 128, UINT64_MAX}[i % 3]);
    uint64_t found[4];
    distribution_at_ranks(&durations, (uint64_t[]){3000, 3001, 6000, 6001}, found, 4);
    const uint64_t expected[] = {0, 128, 128, UINT64_MAX};
    g_assert_cmpmem(found, sizeof found, expected, sizeof expected);
}

static void test_spread_durations_stay_small(void)
{
    enum { COUNT = 20000 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    g_auto(Distribution) durations = {0};
    for (size_t i = 0; i < COUNT; i++)
        distribution_add(&durations, g_rand_int_range(chance, 0, 10000000));
    g_assert_cmpuint(durations.sorted.length + durations.log.capacity, <, 3 * COUNT);
}

static void test_nearest_rank(void)
{
    g_assert_cmpuint(distribution_rank(&(Distribution){.count = 100}, 990000), ==, 99);
    g_assert_cmpuint(distribution_rank(&(Distribution){.count = 101}, 990000), ==, 100);
    g_assert_cmpuint(distribution_rank(&(Distribution){.count = 1}, 500000), ==, 1);
    g_assert_cmpuint(distribution_rank(&(Distribution){.count = 1ULL << 62}, 500000), ==,
                     1ULL << 61);
}

static void test_estimates_among_exact_durations(void)
{
    g_auto(Distribution) durations = {0};
    distribution_add(&durations, 500);
    distribution_add(&durations, 50);
    distribution_add_estimates(&durations, (DurationCount[]){{1000, 2}, {100, 3}}, 2, 2310, 99,
                               1004);
    uint64_t found[7];
    distribution_at_ranks(&durations, (uint64_t[]){1, 2, 3, 4, 5, 6, 7}, found, 7);
    const uint64_t expected[] = {50, 100, 100, 100, 500, 1000, 1004};
    g_assert_cmpmem(found, sizeof found, expected, sizeof expected);
    g_assert_false(distribution_is_exact(&durations));

    uint64_t counts[3];
    distribution_bin(&durations, (uint64_t[]){100, 999}, counts, 2);
    const uint64_t expected_counts[] = {4, 1, 2};
    g_assert_cmpmem(counts, sizeof counts, expected_counts, sizeof expected_counts);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/distribution/every-rank", test_every_rank);
    g_test_add_func("/distribution/extremes", test_extremes);
    g_test_add_func("/distribution/size", test_spread_durations_stay_small);
    g_test_add_func("/distribution/nearest-rank", test_nearest_rank);
    g_test_add_func("/distribution/estimates", test_estimates_among_exact_durations);
    return g_test_run();
}
