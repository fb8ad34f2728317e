#include "launcher/keep/kept_spans.h"

#include "common/cli/command.h"
#include "common/format/hook_list.h"
#include "common/types/types.h"
#include "launcher/command/configuration.h"

// A call is recorded when it returns, so one that began earlier may be yet to come.
static const uint64_t PATIENCE_NS = 500000000;

struct KeptSpans {
    Config *config;
    SpanPairer *pairer;
    Tallies *tallies;
};

static void tally_span(void *context, const PairedSpan *span)
{
    const KeptSpans *spans = context;
    Tally *tally =
        tallies_find(spans->tallies, span->owner >> 32, (uint32_t)span->owner,
                     hook_list_span_id(span->rule), spans->config->spans[span->rule]->name);
    tallies_add_call(spans->tallies, tally, (CallTimes){span->enter_ns, span->leave_ns});
}

KeptSpans *kept_spans_new(Tallies *tallies)
{
    Config *config = configuration_load_prepared();
    if (!config || !config->span_count) {
        config_free(config);
        return NULL;
    }
    KeptSpans *spans = g_new(KeptSpans, 1);
    *spans = (KeptSpans){config, span_pairer_new(), tallies};
    span_pairer_set_sink(spans->pairer, tally_span, spans);
    for (size_t i = 0, number; i < config->span_count; i++)
        span_roles_add_rule(span_pairer_roles(spans->pairer), config->spans[i]->text, &number,
                            &(Problem){0});
    return spans;
}

void kept_spans_finish(KeptSpans *spans)
{
    span_pairer_advance(spans->pairer, UINT64_MAX);
    for (size_t i = 0; i < spans->config->span_count; i++) {
        g_autofree char *unmatched = span_pairer_describe_unmatched(spans->pairer, i);
        if (unmatched)
            command_message("%s", unmatched);
    }
    span_pairer_unref(spans->pairer);
    config_free(spans->config);
    g_free(spans);
}

static const Prototype *find_prototype(const Config *config, const char *name)
{
    const ConfigFunction *line = config_find_function(config, name, NULL);
    for (size_t i = 0; !line && i < config->group_count; i++)
        for (size_t j = 0; !line && j < config->groups[i].point_count; j++)
            if (g_str_equal(config->groups[i].points[j].name, name))
                line = &config->groups[i].points[j];
    return line ? line->prototype : NULL;
}

SpanFunction *kept_spans_find_end(KeptSpans *spans, const char *symbol)
{
    if (!symbol)
        return NULL;
    const Prototype *prototype = find_prototype(spans->config, symbol);
    size_t count = prototype ? prototype->parameter_count : 0;
    g_autofree char **parameters = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++)
        parameters[i] = (char *)prototype->parameters[i].name;
    SpanFunction *function =
        span_roles_find(span_pairer_roles(spans->pairer), symbol, NULL, parameters);
    return function->roles->len ? function : NULL;
}

void kept_spans_add(KeptSpans *spans, const Tally *end, const KeptThread *thread, CallTimes times,
                    Span values)
{
    SpanCall call = {end->span_end,
                     (uint64_t)thread->ledger << 32 | thread->pid,
                     thread->tid,
                     times.enter_ns,
                     times.leave_ns,
                     values,
                     (uintptr_t)end->span_list << 32 | thread->history_id};
    span_pairer_add(spans->pairer, &call);
}

void kept_spans_advance(KeptSpans *spans, uint64_t drained_ns)
{
    span_pairer_advance(spans->pairer, drained_ns - MIN(drained_ns, PATIENCE_NS));
}
