#include "analyzer/studies/tail_values.h"

#include "analyzer/model/values.h"
#include "common/format/text.h"
#include "common/values/value_text.h"

enum {
    MOST_CANDIDATES = 2048,
    MOST_CHOSEN = 64,
    MOST_MEMBERS = 32, // of one argument
    MOST_NUMBERED_NAMES = 16,
    SAMPLED_NUMBERS = 256,
    LEAST_PERCENT = 5, // of the slow calls that must share a value
};

// What a value's quantity is.
typedef enum { MEASURE_NONE, MEASURE_NUMBER, MEASURE_ITEMS, MEASURE_BYTES } Measure;

typedef struct {
    Measure measure;
    uint64_t seen;
    double numbers[SAMPLED_NUMBERS];
} Sample;

struct ValuePoll {
    GHashTable *candidates; // "name value" to ValueTrait
    GHashTable *samples;    // name to Sample
    uint64_t calls;
    uint64_t random;
};

static void free_trait(void *data)
{
    ValueTrait *trait = data;
    g_free(trait->name);
    g_free(trait->value);
    g_free(trait->label);
    g_free(trait);
}

ValuePoll *value_poll_new(void)
{
    ValuePoll *poll = g_new0(ValuePoll, 1);
    poll->candidates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_trait);
    poll->samples = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return poll;
}

void value_poll_free(ValuePoll *poll)
{
    g_hash_table_unref(poll->candidates);
    g_hash_table_unref(poll->samples);
    g_free(poll);
}

static gboolean lose_vote(G_GNUC_UNUSED void *key, void *trait, G_GNUC_UNUSED void *unused)
{
    return --((ValueTrait *)trait)->votes == 0;
}

// Misra and Gries's summary: when there is no room, all lose a vote. Frequent values survive that.
static void vote(ValuePoll *poll, const Call *call, const char *name, Span value)
{
    g_autofree char *key = g_strdup_printf("%s %.*s", name, (int)value.length, value.start);
    ValueTrait *trait = g_hash_table_lookup(poll->candidates, key);
    if (trait) {
        trait->votes++;
    } else if (g_hash_table_size(poll->candidates) == MOST_CANDIDATES) {
        g_hash_table_foreach_remove(poll->candidates, lose_vote, NULL);
    } else {
        g_autofree char *shown = call_show_value(call, name);
        trait = g_new(ValueTrait, 1);
        *trait = (ValueTrait){
            .name = g_strdup(name),
            .value = g_strndup(value.start, value.length),
            .label = g_strdup_printf("%s = %s", name, shown ? shown : "?"),
            .votes = 1,
        };
        g_hash_table_insert(poll->candidates, g_steal_pointer(&key), trait);
    }
}

// The bytes between the quotes, of which each escape is one.
static size_t count_bytes(Span text)
{
    size_t count = 0;
    for (size_t i = 1; i < text.length && text.start[i] != '"'; count++)
        i += text.start[i] == '\\' ? strlen("\\xHH") : 1;
    return count;
}

// Addresses are no quantities. A text that was cut has at least as many bytes as are left.
static Measure to_quantity(Span value, long double *number)
{
    value = value_dereference(value);
    if (!value.length)
        return MEASURE_NONE;
    if (*value.start == '"') {
        *number = count_bytes(value);
        return MEASURE_BYTES;
    }
    bool is_array = *value.start == '[';
    if ((is_array && !value_find_member(value, span_of("size"), &value)) ||
        memchr(value.start, 'x', value.length) || !g_ascii_isdigit(value.start[value.length - 1]) ||
        !value_to_number(value, number))
        return MEASURE_NONE;
    return is_array ? MEASURE_ITEMS : MEASURE_NUMBER;
}

static void sample(ValuePoll *poll, const char *name, Span value)
{
    long double number;
    Measure measure = to_quantity(value, &number);
    if (!measure || !strcmp(name, DETAIL_ERRNO))
        return;
    Sample *kept = g_hash_table_lookup(poll->samples, name);
    if (!kept && g_hash_table_size(poll->samples) == MOST_NUMBERED_NAMES)
        return;
    if (!kept)
        g_hash_table_insert(poll->samples, g_strdup(name), kept = g_new0(Sample, 1));
    kept->measure = measure;
    // A reservoir, with a fixed generator so that a report can be repeated.
    poll->random = poll->random * 6364136223846793005U + 1442695040888963407U;
    uint64_t place =
        kept->seen < SAMPLED_NUMBERS ? kept->seen : (poll->random >> 16) % (kept->seen + 1);
    kept->seen++;
    if (place < SAMPLED_NUMBERS)
        kept->numbers[place] = number;
}

static void add_value(ValuePoll *poll, const Call *call, const char *name, Span value,
                      unsigned *room)
{
    vote(poll, call, name, value);
    sample(poll, name, value);
    value = value_dereference(value);
    if (value.length < 2 || value.start[0] != '{')
        return;
    Span inside = {value.start + 1, value.length - 2};
    for (Span member, item; *room && value_take_item(&inside, &member, &item) && member.length;) {
        g_autofree char *path = g_strdup_printf("%s.%.*s", name, (int)member.length, member.start);
        --*room;
        add_value(poll, call, path, item, room);
    }
}

void value_poll_add(ValuePoll *poll, const Call *slow_call)
{
    static const char *const others[] = {"return", DETAIL_ERRNO, DETAIL_CALLER};
    poll->calls++;
    for (Argument argument = call_arguments(slow_call); argument_next(&argument);)
        add_value(poll, slow_call, argument.name, argument.value, &(unsigned){MOST_MEMBERS});
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        Span value;
        if (call_find_value(slow_call, others[i], &value) && !span_is(value, "void"))
            add_value(poll, slow_call, others[i], value, &(unsigned){MOST_MEMBERS});
    }
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static void add_range(GPtrArray *traits, const char *name, Measure measure, ValueTest test,
                      double number)
{
    ValueTrait trait = {
        .name = g_strdup(name),
        .test = test,
        .number = number,
        .label =
            measure == MEASURE_BYTES
                ? g_strdup_printf("%s of %.0f bytes or more", name, number)
                : g_strdup_printf("%s%s %s %.15g", name, measure == MEASURE_ITEMS ? ".size" : "",
                                  test == IS_AT_LEAST ? ">=" : "<=", number),
    };
    g_ptr_array_add(traits, g_memdup2(&trait, sizeof trait));
}

// Each range takes in all the slow calls, nine tenths of them, or half.
static void choose_ranges(void *name, void *data, void *traits)
{
    Sample *kept = data;
    size_t count = MIN(kept->seen, SAMPLED_NUMBERS);
    double *numbers = kept->numbers;
    qsort(numbers, count, sizeof(double), compare_doubles);
    // A single number is a value and no range, but different things can have one size.
    if (numbers[0] == numbers[count - 1] && kept->measure == MEASURE_NUMBER)
        return;
    add_range(traits, name, kept->measure, IS_AT_LEAST, numbers[0]);
    add_range(traits, name, kept->measure, IS_AT_LEAST, numbers[count / 10]);
    add_range(traits, name, kept->measure, IS_AT_LEAST, numbers[count / 2]);
    if (kept->measure != MEASURE_BYTES)
        add_range(traits, name, kept->measure, IS_AT_MOST, numbers[count - 1 - count / 10]);
}

static int compare_votes(const void *left, const void *right)
{
    const ValueTrait *a = *(ValueTrait *const *)left;
    const ValueTrait *b = *(ValueTrait *const *)right;
    return a->votes != b->votes ? (a->votes < b->votes) - (a->votes > b->votes)
                                : strcmp(a->label, b->label);
}

GPtrArray *value_poll_choose(ValuePoll *poll)
{
    GPtrArray *traits = g_ptr_array_new_with_free_func(free_trait);
    GHashTableIter candidates;
    g_hash_table_iter_init(&candidates, poll->candidates);
    for (void *key, *trait; g_hash_table_iter_next(&candidates, &key, &trait);) {
        if (((ValueTrait *)trait)->votes >= MAX(2, poll->calls * LEAST_PERCENT / 100)) {
            g_hash_table_iter_steal(&candidates);
            g_free(key);
            g_ptr_array_add(traits, trait);
        }
    }
    g_ptr_array_sort(traits, compare_votes);
    if (traits->len > MOST_CHOSEN)
        g_ptr_array_set_size(traits, MOST_CHOSEN);
    g_hash_table_foreach(poll->samples, choose_ranges, traits);
    return traits;
}

bool value_trait_fits(const ValueTrait *trait, const Call *call)
{
    Span value;
    long double number;
    if (!call_find_value(call, trait->name, &value))
        return false;
    if (trait->test == IS_EQUAL)
        return span_is(value, trait->value);
    return to_quantity(value, &number) &&
           (trait->test == IS_AT_LEAST ? (double)number >= trait->number
                                       : (double)number <= trait->number);
}
