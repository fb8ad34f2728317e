#include "launcher/keep/chooser.h"

#include <math.h>

enum {
    MOST_LOTS = 1024,
    CANDIDATES_BETWEEN_LIMITS = 1 << 16,
    // The histogram is halved when it holds this many slow calls, so that the limit follows a
    // program that has become slower or faster for good.
    REMEMBERED_SLOW_CALLS = 2000,
    // Typical calls: so many at once, and then up to so many a second. After a while the rate falls
    // with the time.
    FIRST_TYPICAL_CALLS = 200,
    TYPICAL_CALLS_A_SECOND = 100,
    SECONDS_AT_FULL_RATE = 10,
    SLOW_CALLS_PER_TYPICAL = 4,
};

static const double LEAST_TYPICAL_CALLS_A_SECOND = 0.5, TYPICAL_SHARE = 0.01;

Chooser *chooser_new(uint64_t threshold_ns, double share, GRand *random)
{
    Chooser chooser = {
        .threshold_ns = threshold_ns,
        .share = share,
        .random = random,
        .candidate_ns = share > 0 ? 0 : threshold_ns,
        .candidates = g_array_new(false, false, sizeof(CallTimes)),
        .lots = g_array_new(false, false, sizeof(CallTimes)),
        .odds = 1,
        .until_lot = 1,
        .allowance = FIRST_TYPICAL_CALLS,
    };
    return g_memdup2(&chooser, sizeof chooser);
}

void chooser_free(Chooser *chooser)
{
    g_array_unref(chooser->candidates);
    g_array_unref(chooser->lots);
    histogram_clear(&chooser->recent);
    g_free(chooser);
}

static CallTimes take_any_lot(Chooser *chooser)
{
    size_t index = g_rand_int_range(chooser->random, 0, chooser->lots->len);
    CallTimes call = g_array_index(chooser->lots, CallTimes, index);
    g_array_remove_index_fast(chooser->lots, index);
    return call;
}

// The gaps are geometric. A fixed one could fall in step with the program.
void chooser_draw_lot(Chooser *chooser, CallTimes call)
{
    g_array_append_val(chooser->lots, call);
    if (chooser->lots->len == MOST_LOTS) {
        while (chooser->lots->len > MOST_LOTS / 2)
            take_any_lot(chooser);
        chooser->odds *= 2;
    }
    chooser->until_lot = 1;
    if (chooser->odds > 1)
        chooser->until_lot += log1p(-g_rand_double(chooser->random)) / log1p(-1.0 / chooser->odds);
}

static void add_stretch(GArray *stretches, CallTimes call, KeptReason reason)
{
    KeptStretch stretch = {call.enter_ns, call.leave_ns, .reason = reason};
    g_array_append_val(stretches, stretch);
}

// Where the slowest calls begin: above a bucket, and with a part of the calls in it.
typedef struct {
    unsigned bucket;
    double part;
} Limit;

static Limit find_limit(const Histogram *histogram, double calls)
{
    for (unsigned bucket = HISTOGRAM_BUCKETS; bucket-- > 0;) {
        const uint64_t *row = histogram->rows[bucket / HISTOGRAM_COLUMNS];
        uint64_t count = row ? row[bucket % HISTOGRAM_COLUMNS] : 0;
        if (count && count >= calls)
            return (Limit){bucket, calls / count};
        calls -= count;
    }
    return (Limit){0, 1};
}

// Divides the counts by 2 to the power of `shift`, and returns their sum.
static uint64_t scale_down(Histogram *histogram, unsigned shift)
{
    uint64_t calls = 0;
    for (size_t row = 0; row < HISTOGRAM_ROWS; row++)
        for (size_t column = 0; histogram->rows[row] && column < HISTOGRAM_COLUMNS; column++)
            calls += histogram->rows[row][column] >>= shift;
    return calls;
}

// Without this, every call before the first choice would be a candidate. The bar does not pass over
// a call that is among the slowest so far.
void chooser_add_candidate(Chooser *chooser, CallTimes call)
{
    g_array_append_val(chooser->candidates, call);
    chooser->has_slow_call |= call.leave_ns - call.enter_ns >= chooser->threshold_ns;
    if (chooser->share == 0 || chooser->candidates->len % CANDIDATES_BETWEEN_LIMITS)
        return;
    double calls = MAX(2 * chooser->share * scale_down(&chooser->recent, 0), CHOOSER_SLOWEST + 1);
    uint64_t least_ns = histogram_bucket_least(find_limit(&chooser->recent, calls).bucket);
    chooser->candidate_ns = MIN(chooser->threshold_ns, least_ns);
}

static void note_slowest(Chooser *chooser, uint64_t ns)
{
    uint64_t *slowest = chooser->slowest_ns;
    for (size_t place = CHOOSER_SLOWEST + 1; place-- > 0 && slowest[place] < ns;) {
        if (place < CHOOSER_SLOWEST)
            slowest[place + 1] = slowest[place];
        slowest[place] = ns;
    }
}

static void choose_by_share(Chooser *chooser, GArray *stretches)
{
    const CallTimes *calls = (const CallTimes *)chooser->candidates->data;
    for (size_t i = 0; i < chooser->candidates->len; i++)
        note_slowest(chooser, calls[i].leave_ns - calls[i].enter_ns);
    uint64_t surely_slow_ns = MIN(chooser->threshold_ns, chooser->slowest_ns[CHOOSER_SLOWEST] + 1);
    double slow_calls = chooser->share * scale_down(&chooser->recent, 0);
    Limit limit = find_limit(&chooser->recent, slow_calls);
    for (size_t i = 0; i < chooser->candidates->len; i++) {
        uint64_t ns = calls[i].leave_ns - calls[i].enter_ns;
        unsigned bucket = histogram_bucket(ns);
        if (ns >= surely_slow_ns || bucket > limit.bucket ||
            (bucket == limit.bucket && g_rand_double(chooser->random) < limit.part))
            add_stretch(stretches, calls[i], KEPT_FOR_SLOW_CALL);
    }
    // The limit may have fallen by the next choice.
    unsigned lower_bucket = find_limit(&chooser->recent, 2 * slow_calls).bucket;
    chooser->candidate_ns = MIN(surely_slow_ns, histogram_bucket_least(lower_bucket));
    if (slow_calls > REMEMBERED_SLOW_CALLS)
        scale_down(&chooser->recent, 1 + (unsigned)log2(slow_calls / REMEMBERED_SLOW_CALLS));
}

// How many, which may be a fraction. It does not depend on how long any one of them takes.
static double count_typical(Chooser *chooser, uint64_t now_ns, size_t slow_calls)
{
    if (!chooser->all_calls)
        chooser->first_ns = chooser->last_ns = now_ns;
    double age_s = (now_ns - chooser->first_ns) / 1e9;
    double rate = TYPICAL_CALLS_A_SECOND * SECONDS_AT_FULL_RATE / MAX(age_s, SECONDS_AT_FULL_RATE);
    chooser->allowance +=
        MAX(rate, LEAST_TYPICAL_CALLS_A_SECOND) * (now_ns - chooser->last_ns) / 1e9;
    chooser->allowance = MIN(chooser->allowance, FIRST_TYPICAL_CALLS);
    chooser->last_ns = now_ns;
    chooser->all_calls += chooser->new_calls;
    double share = MAX((double)FIRST_TYPICAL_CALLS / chooser->all_calls, TYPICAL_SHARE);
    double count = MIN(chooser->allowance, MIN(share, 1) * chooser->new_calls);
    chooser->allowance -= count;
    // Many slow calls soon push the earlier typical ones out of a ring.
    return MAX(count, (double)slow_calls / SLOW_CALLS_PER_TYPICAL);
}

void chooser_choose(Chooser *chooser, uint64_t now_ns, GArray *stretches)
{
    if (!chooser->new_calls)
        return;
    size_t before = stretches->len;
    if (chooser->share > 0)
        choose_by_share(chooser, stretches);
    else
        for (size_t i = 0; i < chooser->candidates->len; i++)
            add_stretch(stretches, g_array_index(chooser->candidates, CallTimes, i),
                        KEPT_FOR_SLOW_CALL);
    size_t typical =
        count_typical(chooser, now_ns, stretches->len - before) + g_rand_double(chooser->random);
    for (; typical && chooser->lots->len; typical--)
        add_stretch(stretches, take_any_lot(chooser), KEPT_FOR_TYPICAL_CALL);

    // The first candidates are many, and that memory is not needed again.
    g_array_unref(chooser->candidates);
    chooser->candidates = g_array_new(false, false, sizeof(CallTimes));
    g_array_set_size(chooser->lots, 0);
    chooser->odds = chooser->until_lot = 1;
    chooser->new_calls = 0;
    chooser->has_slow_call = false;
}
