#include "analyzer/diff/comparison.h"

#include <math.h>

#include "analyzer/diff/noise.h"

double change_percent(const Change *change)
{
    if (change->after == change->before)
        return 0;
    if (!change->before)
        return INFINITY;
    return 100 * ((double)change->after - (double)change->before) / change->before;
}

static bool chance_explains(const Comparison *comparison, SortKey key)
{
    const Distribution *before = &comparison->before->durations;
    const Distribution *after = &comparison->after->durations;
    const Change *change = &comparison->changes[key];
    if (key == SORT_AVG)
        return noise_explains_means(before, after);
    if (key == SORT_TOTAL) {
        // More calls take more time for certain, but only their share of the change is certain.
        double by_count = ((double)after->count - (double)before->count) / before->count * 100;
        return by_count / change_percent(change) < 0.5 && noise_explains_means(before, after);
    }
    return change->before < change->after
               ? noise_explains_ranks(before, change->before, after, change->after)
               : noise_explains_ranks(after, change->after, before, change->before);
}

static Verdict judge(const Comparison *comparison, SortKey key, double floor_percent)
{
    const Change *change = &comparison->changes[key];
    if (!change->has_before || !change->has_after)
        return VERDICT_UNKNOWN;
    if (key == SORT_COUNT)
        return change->before == change->after ? VERDICT_NOISE : VERDICT_CHANGED;
    if (fabs(change_percent(change)) <= floor_percent)
        return VERDICT_NOISE;
    if (MIN(comparison->before->durations.count, comparison->after->durations.count) <
        NOISE_FEWEST_CALLS)
        return VERDICT_TOO_FEW;
    return chance_explains(comparison, key) ? VERDICT_NOISE : VERDICT_CHANGED;
}

static void add_comparison(GArray *comparisons, const ProfileRow *before, const ProfileRow *after,
                           double floor_percent)
{
    Comparison comparison = {.before = before, .after = after};
    for (SortKey key = 0; key < SORT_KEY_COUNT; key++) {
        if (key == SORT_SELF)
            continue;
        Change *change = &comparison.changes[key];
        change->has_before =
            before ? profile_row_figure(before, key, &change->before) : key == SORT_COUNT;
        change->has_after =
            after ? profile_row_figure(after, key, &change->after) : key == SORT_COUNT;
        change->verdict = judge(&comparison, key, floor_percent);
    }
    g_array_append_val(comparisons, comparison);
}

// Libraries and programs get other names from one version to the next, and recordings of other
// tools have no modules. So what finds no partner in its own module tries by name alone.
typedef enum { MATCH_IN_MODULE, MATCH_BY_NAME, MATCH_KINDS } MatchKind;

static char *key_of(const ProfileRow *row, MatchKind kind)
{
    const Function *function = row->function;
    const char *module = kind == MATCH_IN_MODULE ? function_module_name(function) : "";
    const char *group = row->group ? row->group : "";
    return g_strdup_printf("%u %zu %zu %s%s%s", function->ordinal, strlen(module), strlen(group),
                           module, group, function->name);
}

// The rows that have no partner yet, by key; NULL for a key that several have.
static GHashTable *index_singles(const Profile *profile, GHashTable *partners, MatchKind kind)
{
    GHashTable *singles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < profile->rows->len; i++) {
        ProfileRow *row = profile->rows->pdata[i];
        if (g_hash_table_contains(partners, row))
            continue;
        char *key = key_of(row, kind);
        g_hash_table_insert(singles, key, g_hash_table_contains(singles, key) ? NULL : row);
    }
    return singles;
}

// Each row of either profile leads to its partner, if it has one.
static GHashTable *find_partners(const Profile *before, const Profile *after)
{
    GHashTable *partners = g_hash_table_new(NULL, NULL);
    for (MatchKind kind = 0; kind < MATCH_KINDS; kind++) {
        g_autoptr(GHashTable) earlier = index_singles(before, partners, kind);
        g_autoptr(GHashTable) later = index_singles(after, partners, kind);
        GHashTableIter rows;
        g_hash_table_iter_init(&rows, later);
        for (void *key, *row; g_hash_table_iter_next(&rows, &key, &row);) {
            void *partner = g_hash_table_lookup(earlier, key);
            if (row && partner) {
                g_hash_table_insert(partners, row, partner);
                g_hash_table_insert(partners, partner, row);
            }
        }
    }
    return partners;
}

static bool has_changed_times(const Comparison *comparison)
{
    for (SortKey key = 0; key < SORT_KEY_COUNT; key++)
        if (key != SORT_COUNT && key != SORT_TOTAL && key != SORT_MIN &&
            comparison->changes[key].verdict == VERDICT_CHANGED)
            return true;
    return false;
}

static double moved_ns(const Comparison *comparison)
{
    const Change *total = &comparison->changes[SORT_TOTAL];
    return fabs((double)total->after - (double)total->before);
}

static int compare_by_importance(const void *left, const void *right)
{
    int order = has_changed_times(right) - has_changed_times(left);
    return order ? order : (moved_ns(left) < moved_ns(right)) - (moved_ns(left) > moved_ns(right));
}

GArray *comparisons_new(const Profile *before, const Profile *after, double floor_percent)
{
    GArray *comparisons = g_array_new(false, false, sizeof(Comparison));
    g_autoptr(GHashTable) partners = find_partners(before, after);
    for (size_t i = 0; i < after->rows->len; i++)
        add_comparison(comparisons, g_hash_table_lookup(partners, after->rows->pdata[i]),
                       after->rows->pdata[i], floor_percent);
    for (size_t i = 0; i < before->rows->len; i++)
        if (!g_hash_table_contains(partners, before->rows->pdata[i]))
            add_comparison(comparisons, before->rows->pdata[i], NULL, floor_percent);
    return comparisons;
}

void comparisons_sort_by_importance(GArray *comparisons)
{
    g_array_sort(comparisons, compare_by_importance);
}
