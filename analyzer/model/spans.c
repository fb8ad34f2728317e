#include "analyzer/model/spans.h"

#include "analyzer/model/events.h"
#include "analyzer/model/kept.h"
#include "analyzer/model/span_store.h"
#include "common/cli/command.h"

struct Spans {
    Recording *recording;
    SpanPairer *pairer;
    SpanStore *store;
    GPtrArray *by_function; // of SpanFunction; NULL until it is needed
    GHashTable *aliases;    // by Function: a null-terminated GPtrArray of its hooks' other names
    GHashTable *tallies;    // arrays of the flight recorders' Tally of spans, by tally_key
    // By rule; NULL for one that only an earlier reading had.
    Function *functions[SPAN_MOST_RULES];
    Function *others[SPAN_MOST_RULES];
    bool is_in_history[SPAN_MOST_RULES]; // the flight recorder has paired and counted it
    Function *idle;
};

static SpanRoles *roles_of(const Spans *spans)
{
    return span_pairer_roles(spans->pairer);
}

static GHashTable *index_aliases(const Recording *recording)
{
    GHashTable *index = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < recording->hooks->len; i++) {
        const Hook *hook = recording->hooks->pdata[i];
        if (!hook->function || g_str_equal(hook->name, hook->function->name))
            continue;
        GPtrArray *names = g_hash_table_lookup(index, hook->function);
        if (!names) {
            g_ptr_array_add(names = g_ptr_array_new(), NULL);
            g_hash_table_insert(index, (void *)hook->function, names);
        }
        g_ptr_array_insert(names, 0, hook->name);
    }
    return index;
}

static SpanFunction *find_roles(Spans *spans, const Function *function)
{
    if (function->index >= spans->by_function->len)
        g_ptr_array_set_size(spans->by_function, (int)function->index + 1);
    void **known = &spans->by_function->pdata[function->index];
    if (*known)
        return *known;
    const GPtrArray *aliases = g_hash_table_lookup(spans->aliases, function);
    return *known = span_roles_find(roles_of(spans), function->name,
                                    aliases ? (char **)aliases->pdata : NULL, function->parameters);
}

static bool define(Recording *recording, const char *text, GError **error)
{
    Arena arena = {0};
    Problem problem;
    const SpanRule *rule = span_rule_parse(&arena, text, &problem);
    Function *function = rule ? recording_add_function(recording, rule->name, NULL, 0) : NULL;
    arena_free(&arena);
    if (!function)
        return command_fail(error, "--span: %s", problem.message);
    if (function->span_rule && strcmp(function->span_rule, text) != 0)
        return command_fail(error, "--span: there is a span %s already; choose another name",
                            function->span_rule);
    if (!function->span_rule)
        function->span_rule = g_strdup(text);
    return true;
}

static bool add_rule(Spans *spans, Function *function, bool is_recorded, GError **error)
{
    Problem problem;
    size_t rule;
    if (!span_roles_add_rule(roles_of(spans), function->span_rule, &rule, &problem))
        return command_fail(error, "%s", problem.message);
    spans->functions[rule] = function;
    spans->is_in_history[rule] = is_recorded && spans->recording->kept->len;
    g_autofree char *others = g_strdup_printf("(work for another %s)", function->name);
    spans->others[rule] = recording_add_function(spans->recording, others, NULL, 0);
    return true;
}

static void *tally_key(const void *holder, size_t rule)
{
    return (void *)((uintptr_t)holder * SPAN_MOST_RULES + rule);
}

// Threads that have no histograms of their own share those of their run, of which there is one for
// each hook list that defines the span.
static void index_tallies(Spans *spans)
{
    const GArray *tallies = spans->recording->tallies;
    for (size_t i = 0; i < tallies->len; i++) {
        Tally *tally = &g_array_index(tallies, Tally, i);
        const Thread *thread = tally->thread;
        const void *holder = thread->tid ? (const void *)thread : thread->process->run;
        for (size_t rule = 0; tally->function->span_rule && rule < SPAN_MOST_RULES; rule++) {
            if (spans->functions[rule] != tally->function)
                continue;
            GPtrArray *alike = g_hash_table_lookup(spans->tallies, tally_key(holder, rule));
            if (!alike)
                g_hash_table_insert(spans->tallies, tally_key(holder, rule),
                                    alike = g_ptr_array_new());
            g_ptr_array_add(alike, tally);
        }
    }
}

// Returns whether the history had counted the span.
static bool take_off_history(const Spans *spans, const Thread *thread, const PairedSpan *span)
{
    const GPtrArray *tallies =
        g_hash_table_lookup(spans->tallies, tally_key(thread, span->rule))
            ?: g_hash_table_lookup(spans->tallies, tally_key(thread->process->run, span->rule));
    for (size_t i = 0; tallies && i < tallies->len; i++)
        if (kept_take_off(tallies->pdata[i], span->leave_ns - span->enter_ns))
            return true;
    return false;
}

// Between the stretches that were kept, the end of one span could meet the beginning of another.
static void take_span(void *context, const PairedSpan *span)
{
    Spans *spans = context;
    const Thread *thread = (const Thread *)span->owner;
    if (!spans->functions[span->rule] || !kept_is_complete(thread, span->enter_ns, span->leave_ns))
        return;
    if (take_off_history(spans, thread, span))
        spans->recording->losses.unwritten--;
    function_use(spans->functions[span->rule]);
    span_store_add(spans->store, thread, span);
}

static bool read_calls(Spans *spans, GError **error)
{
    g_auto(Selection) all;
    selection_init(&all);
    g_autoptr(EventCursor) cursor = event_cursor_new(spans->recording, EVENT_CALL);
    event_cursor_select(cursor, &all, NULL);
    span_pairer_set_sink(spans->pairer, take_span, spans);
    for (const Event *event; (event = event_cursor_next(cursor));) {
        const Process *process = event->thread->process;
        SpanCall call = {find_roles(spans, event->object.call.function),
                         process->run->folder->session.realtime_origin_ns +
                             ((uint64_t)process->ledger << 32 | process->pid),
                         event->thread->tid,
                         event->start_ns,
                         event->end_ns,
                         event->object.call.values,
                         (uintptr_t)event->thread};
        span_pairer_add(spans->pairer, &call);
    }
    span_pairer_advance(spans->pairer, UINT64_MAX);
    return event_cursor_check(cursor, error) && span_store_check(spans->store, error);
}

static Spans *spans_new(Recording *recording, SpanPairer *pairer)
{
    Spans spans = {recording,
                   pairer ? span_pairer_ref(pairer) : span_pairer_new(),
                   span_store_new(),
                   g_ptr_array_new(),
                   index_aliases(recording),
                   g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                   .idle = recording_add_function(recording, "(idle)", NULL, 0)};
    return g_memdup2(&spans, sizeof spans);
}

static bool add_rules(Recording *recording, SpanPairer *pairer, size_t first, GError **error)
{
    for (size_t i = 0; i < recording->functions->len; i++) {
        Function *function = recording->functions->pdata[i];
        if (!function->span_rule)
            continue;
        recording->spans = recording->spans ?: spans_new(recording, pairer);
        if (!add_rule(recording->spans, function, i < first, error))
            return false;
    }
    return true;
}

bool spans_pair(Recording *recording, char *const *rules, SpanPairer *pairer, GError **error)
{
    size_t first_added = recording->functions->len;
    for (; rules && *rules; rules++)
        if (!define(recording, *rules, error))
            return false;
    if (!add_rules(recording, pairer, first_added, error))
        return false;
    Spans *spans = recording->spans;
    if (!spans)
        return true;
    index_tallies(spans);
    if (!read_calls(spans, error))
        return false;
    for (size_t rule = 0; rule < SPAN_MOST_RULES; rule++)
        if (spans->functions[rule])
            spans->functions[rule]->parameters = span_pairer_value_names(spans->pairer, rule);
    return true;
}

void spans_free(Spans *spans)
{
    span_pairer_unref(spans->pairer);
    span_store_free(spans->store);
    g_ptr_array_unref(spans->by_function);
    g_hash_table_unref(spans->aliases);
    g_hash_table_unref(spans->tallies);
    g_free(spans);
}

typedef struct {
    const Spans *spans;
    SpanVisitor *visit;
    void *context;
} Visit;

static bool visit_span(void *context, const PairedSpan *span, GError **error)
{
    const Visit *visit = context;
    return visit->visit(visit->context, visit->spans->functions[span->rule], span, error);
}

bool spans_visit(Spans *spans, const Thread *thread, SpanVisitor *visit, void *context,
                 GError **error)
{
    return span_store_visit(spans->store, thread, visit_span, &(Visit){spans, visit, context},
                            error);
}

static bool is_key(void *wanted, uint64_t key)
{
    return *(const uint64_t *)wanted == key;
}

KeyRelation spans_relate(Spans *spans, const PairedSpan *span, const Function *function,
                         Span values)
{
    return span_roles_find_key(roles_of(spans), span->rule, find_roles(spans, function), values,
                               is_key, (void *)&span->key);
}

bool spans_have_keys(const Spans *spans, const PairedSpan *span)
{
    return span_roles_rule(roles_of(spans), span->rule)->has_keys;
}

const Function *spans_others(const Spans *spans, const PairedSpan *span)
{
    return spans->others[span->rule];
}

const Function *spans_idle(const Spans *spans)
{
    return spans->idle;
}

static bool is_end_of(Spans *spans, const Function *function, size_t rule)
{
    const GArray *roles = find_roles(spans, function)->roles;
    for (size_t i = 0; i < roles->len; i++)
        if (g_array_index(roles, SpanRole, i).rule == rule)
            return true;
    return false;
}

// An end of which not every call was written, or NULL.
static const Function *find_incomplete_end(Spans *spans, size_t rule)
{
    const Recording *recording = spans->recording;
    for (size_t i = 0; i < recording->tallies->len; i++) {
        const Tally *tally = &g_array_index(recording->tallies, Tally, i);
        if ((tally->timed || tally->sums.untimed) && !tally->is_from_history &&
            is_end_of(spans, tally->function, rule))
            return tally->function;
    }
    for (size_t i = 0; i < recording->functions->len; i++) {
        const Function *function = recording->functions->pdata[i];
        if ((function->is_partial || function->throttled_ns) && is_end_of(spans, function, rule))
            return function;
    }
    return NULL;
}

static char *describe_gap(Spans *spans, size_t rule)
{
    const char *name = spans->functions[rule]->name;
    const SpanCounts *counts = span_pairer_counts(spans->pairer, rule);
    if (spans->is_in_history[rule])
        return NULL;
    if (spans->recording->kept->len)
        return g_strdup_printf("the span %s has only what lies in the stretches that were kept",
                               name);
    if (!counts->begins && !counts->ends)
        return g_strdup_printf("no written call begins or ends the span %s", name);
    return span_pairer_describe_unmatched(spans->pairer, rule);
}

// Only the calls that have values can give a span any, or carry its key.
static const Function *find_throttled_with_values(const Recording *recording)
{
    for (size_t i = 0; i < recording->functions->len; i++) {
        const Function *function = recording->functions->pdata[i];
        if (function->throttled_ns && function->parameters && *function->parameters)
            return function;
    }
    return NULL;
}

void spans_add_notes(const Recording *recording, GPtrArray *notes)
{
    Spans *spans = recording->spans;
    const Function *throttled = spans ? find_throttled_with_values(recording) : NULL;
    if (throttled)
        g_ptr_array_add(notes,
                        g_strdup_printf("the budget switched %s off, so later spans lack its "
                                        "values; exempt = yes in its section prevents that",
                                        function_title(throttled)));
    for (size_t rule = 0; spans && rule < SPAN_MOST_RULES; rule++) {
        if (!spans->functions[rule])
            continue;
        char *gap = describe_gap(spans, rule);
        if (gap)
            g_ptr_array_add(notes, gap);
        const Function *end = find_incomplete_end(spans, rule);
        if (end)
            g_ptr_array_add(notes,
                            g_strdup_printf("not every call of %s was written, so the span "
                                            "%s lacks some, and may join others wrongly",
                                            function_title(end), spans->functions[rule]->name));
    }
}
