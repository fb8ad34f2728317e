#include "launcher/keep/tallies.h"

#include "common/symbols/demangle.h"
#include "common/symbols/name_match.h"

#define NO_SECOND ((uint64_t)1 << 63)
enum { SECOND_NS = 1000000000, THREAD_BITS = 8 };
// A tally takes about 100 bytes in each period, and the history should have room for several.
enum { FOOTPRINT_PER_TALLY = 2048, FEW_TALLIES = 1024 };

struct Tallies {
    const KeepOptions *options;
    History *history;
    NameSet *names;
    bool *is_met; // by rule
    GRand *random;
    GHashTable *by_name; // of Chooser, or NULL for a function that no rule names
    GHashTable *all;     // of Tally, by key
    GPtrArray *listed;   // of Tally: those that have had calls since the last flush
    GPtrArray *choosers;
    uint32_t thread_count;
};

static void free_tally(void *tally)
{
    histogram_clear(&((Tally *)tally)->durations);
    g_free(tally);
}

Tallies *tallies_new(const KeepOptions *options, History *history)
{
    Tallies tallies = {
        options,
        history,
        name_set_new(),
        g_new0(bool, options->rule_count),
        g_rand_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_tally),
        g_ptr_array_new(),
        .choosers = g_ptr_array_new_with_free_func((GDestroyNotify)chooser_free),
    };
    for (size_t i = 0; i < options->rule_count; i++)
        name_set_add(tallies.names, options->rules[i].name, &options->rules[i]);
    return g_memdup2(&tallies, sizeof tallies);
}

void tallies_free(Tallies *tallies)
{
    name_set_free(tallies->names);
    g_free(tallies->is_met);
    g_rand_free(tallies->random);
    g_hash_table_unref(tallies->by_name);
    g_hash_table_unref(tallies->all);
    g_ptr_array_unref(tallies->listed);
    g_ptr_array_unref(tallies->choosers);
    g_free(tallies);
}

uint32_t tallies_add_thread(Tallies *tallies, const KeptThread *thread)
{
    size_t most = MAX(history_footprint(tallies->history) / FOOTPRINT_PER_TALLY, FEW_TALLIES);
    if (tallies->thread_count == TALLIES_MOST_THREADS || g_hash_table_size(tallies->all) > most)
        return 0;
    return tallies->thread_count = history_add_thread(tallies->history, thread);
}

typedef struct {
    Tallies *tallies;
    KeepRule widest;
} Matching;

// Any fit will do, since a better one may only come later.
static void take_rule(void *data, G_GNUC_UNUSED NameFit fit, void *context)
{
    const KeepRule *rule = data;
    Matching *matching = context;
    matching->tallies->is_met[rule - matching->tallies->options->rules] = true;
    matching->widest.threshold_ns = MIN(matching->widest.threshold_ns, rule->threshold_ns);
    matching->widest.share = MAX(matching->widest.share, rule->share);
}

static Chooser *make_chooser(Tallies *tallies, const char *name)
{
    g_autofree char *demangled = demangle_or_copy(name);
    Matching matching = {tallies, {.threshold_ns = UINT64_MAX}};
    if (!name_set_match(tallies->names, name, demangled, take_rule, &matching))
        return NULL;
    Chooser *chooser =
        chooser_new(matching.widest.threshold_ns, matching.widest.share, tallies->random);
    g_ptr_array_add(tallies->choosers, chooser);
    return chooser;
}

static Chooser *find_chooser(Tallies *tallies, const char *name)
{
    void *chooser = NULL;
    if (name && !g_hash_table_lookup_extended(tallies->by_name, name, NULL, &chooser))
        g_hash_table_insert(tallies->by_name, g_strdup(name),
                            chooser = make_chooser(tallies, name));
    return chooser;
}

Tally *tallies_find(Tallies *tallies, uint32_t hook_list, uint32_t thread, uint32_t function,
                    const char *name)
{
    uint64_t key = (uint64_t)hook_list << 32 | function << THREAD_BITS | thread;
    Tally *tally = g_hash_table_lookup(tallies->all, &key);
    if (!tally) {
        tally = g_new(Tally, 1);
        *tally = (Tally){NO_SECOND, find_chooser(tallies, name), HISTOGRAM_EMPTY, .key = key};
        g_hash_table_insert(tallies->all, &tally->key, tally);
    }
    return tally;
}

static void move_to_history(Tallies *tallies, Tally *tally)
{
    if (histogram_is_empty(&tally->durations))
        return;
    HistoryTally head = {.start_s = tally->start_ns / SECOND_NS,
                         .hook_list = tally->key >> 32,
                         .function = (uint32_t)tally->key >> THREAD_BITS,
                         .thread = tally->key % (1 << THREAD_BITS)};
    history_add_tally(tallies->history, &head, &tally->durations);
    histogram_clear(&tally->durations);
}

void tallies_turn(Tallies *tallies, Tally *tally, uint64_t time_ns)
{
    move_to_history(tallies, tally);
    tally->start_ns = time_ns - time_ns % SECOND_NS;
    if (!tally->is_listed)
        g_ptr_array_add(tallies->listed, tally);
    tally->is_listed = true;
}

size_t tallies_flush(Tallies *tallies)
{
    size_t count = tallies->listed->len;
    for (size_t i = 0; i < count; i++) {
        Tally *tally = tallies->listed->pdata[i];
        move_to_history(tallies, tally);
        tally->start_ns = NO_SECOND;
        tally->is_listed = false;
    }
    g_ptr_array_set_size(tallies->listed, 0);
    return count;
}

void tallies_choose(Tallies *tallies, uint64_t now_ns, GArray *stretches)
{
    for (size_t i = 0; i < tallies->choosers->len; i++)
        chooser_choose(tallies->choosers->pdata[i], now_ns, stretches);
}

bool tallies_have_slow_call(const Tallies *tallies)
{
    for (size_t i = 0; i < tallies->choosers->len; i++)
        if (((const Chooser *)tallies->choosers->pdata[i])->has_slow_call)
            return true;
    return false;
}

bool tallies_have_met(const Tallies *tallies, size_t rule)
{
    return tallies->is_met[rule];
}
