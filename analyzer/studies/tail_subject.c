// Chooses the function to study if the user has named none.
#include "analyzer/model/journals.h"
#include "analyzer/model/throttling.h"
#include "analyzer/model/walk.h"
#include "analyzer/studies/tail_descent.h"
#include "analyzer/studies/waits_idle.h"
#include "common/cli/command.h"

enum { LEAST_CALLS = 20, MOST_STRETCH = 10 };
// A function that is idle for more of its time than this waits for input.
static const double MOST_IDLE = 0.1;
// A name says more than an address, so a callee that has one and half of the time is taken.
static const double OF_NAMELESS = 0.5;

typedef struct {
    uint64_t calls, total_ns, idle_ns; // of its outermost calls
    uint64_t sleeping_calls, slept_ns;
    uint64_t first_ns, last_ns;
    size_t open_calls;
} Candidate;

typedef struct {
    const WaitGraph *graph;
    Candidate *candidates;
    size_t count;
} Survey;

static void open_call(void *context, Call *call)
{
    Survey *survey = context;
    if (call->function->index < survey->count)
        survey->candidates[call->function->index].open_calls++;
}

static void add_idle_time(const WaitGraph *graph, const Call *call, Candidate *candidate)
{
    const ThreadWaits *waits = wait_graph_thread(graph, call->thread);
    uint64_t slept_ns = 0;
    for (size_t i = waits ? thread_waits_find(waits, call->enter_ns) : 0;
         waits && i < waits->waits->len; i++) {
        const Wait *wait = thread_wait_at(waits, i);
        if (wait->start_ns >= call->leave_ns)
            break;
        if (wait->kind == WAITED_SLEEP)
            slept_ns += wait_duration_ns(wait);
        else if (wait->is_idle)
            candidate->idle_ns += wait_duration_ns(wait);
    }
    candidate->sleeping_calls += slept_ns > 0;
    candidate->slept_ns += slept_ns;
}

// A function that sleeps as a rule paces a loop. One that does so now and then has a tail.
static bool waits_for_input(const Candidate *candidate)
{
    bool paces = candidate->sleeping_calls > MOST_IDLE * candidate->calls;
    return candidate->idle_ns + (paces ? candidate->slept_ns : 0) > MOST_IDLE * candidate->total_ns;
}

static void close_call(void *context, Call *call)
{
    Survey *survey = context;
    if (call->function->index >= survey->count)
        return;
    Candidate *candidate = &survey->candidates[call->function->index];
    if (--candidate->open_calls || !call->is_selected)
        return;
    candidate->first_ns =
        candidate->calls ? MIN(candidate->first_ns, call->enter_ns) : call->enter_ns;
    candidate->last_ns = MAX(candidate->last_ns, call->leave_ns);
    candidate->calls++;
    candidate->total_ns += call->duration_ns;
    if (call->duration_ns >= call->thread->process->waits.threshold_ns)
        add_idle_time(survey->graph, call, candidate);
}

static void add_stack(Survey *survey, const Thread *thread, const Stack *stack, uint64_t time_ns,
                      uint64_t ns, bool is_idle)
{
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const Function *function = stack->places[i]->function;
        bool is_repeated = false;
        if (function->index >= survey->count || !function->throttled_ns ||
            time_ns < throttling_time_of(thread->process, function))
            continue;
        for (size_t inner = 0; inner < i; inner++)
            is_repeated |= stack->places[inner]->function == function;
        Candidate *candidate = &survey->candidates[function->index];
        candidate->total_ns += is_repeated ? 0 : ns;
        candidate->idle_ns += is_repeated || !is_idle ? 0 : ns;
    }
}

// Once the budget has switched a hook off, samples and waits tell of its function's time.
static bool add_unhooked_time(Survey *survey, const Selection *selection, GError **error)
{
    g_autoptr(EventCursor) samples = event_cursor_new(survey->graph->recording, EVENT_SAMPLE);
    event_cursor_select(samples, selection, NULL);
    for (const Event *sample; (sample = event_cursor_next(samples));)
        add_stack(survey, sample->thread, sample->stack, sample->start_ns,
                  sample->object.sample.cpu_ns, false);
    for (size_t i = 0; i < survey->graph->threads->len; i++) {
        const ThreadWaits *waits = survey->graph->threads->pdata[i];
        for (size_t j = 0; selection_has_thread(selection, waits->thread) && j < waits->waits->len;
             j++) {
            const Wait *wait = thread_wait_at(waits, j);
            add_stack(survey, wait->thread, wait->stack, wait->start_ns, wait_duration_ns(wait),
                      wait->is_idle || wait->kind == WAITED_SLEEP);
        }
    }
    return event_cursor_check(samples, error);
}

// Without samples: the time that it would have had if the budget had left its hook on.
static double estimate_total(const Function *function, const Candidate *candidate, uint64_t end_ns)
{
    double seen_ns = candidate->last_ns - candidate->first_ns + 1;
    double stretch = function->throttled_ns ? MAX((end_ns - candidate->first_ns) / seen_ns, 1) : 1;
    // One that was switched off at once was only seen in a burst.
    return candidate->total_ns * MIN(stretch, MOST_STRETCH);
}

// A caller has more time than its callees, so the outermost function wins.
const Function *tail_choose_function(WaitGraph *graph, const Selection *selection,
                                     bool is_for_this_recording, GError **error)
{
    Recording *recording = graph->recording;
    g_autofree Candidate *candidates = g_new0(Candidate, recording->functions->len);
    Survey survey = {graph, candidates, recording->functions->len};
    if (!waits_find_idle(graph, error) ||
        !walk_calls(recording, selection, &(CallVisitor){.open = open_call, .close = close_call},
                    &survey, error))
        return NULL;
    bool has_samples = journals_exist(recording, SOURCE_SAMPLES);
    if (has_samples && !add_unhooked_time(&survey, selection, error))
        return NULL;
    uint64_t end_ns = 0;
    for (size_t i = 0; i < survey.count; i++)
        end_ns = MAX(end_ns, candidates[i].last_ns);
    const Function *best = NULL, *longest_hooked = NULL;
    double best_weight = 0, best_ns = 0, hooked_ns = 0;
    for (size_t i = 0; i < survey.count; i++) {
        const Function *function = recording->functions->pdata[i];
        const Candidate *candidate = &candidates[i];
        if (candidate->calls < LEAST_CALLS || waits_for_input(candidate) ||
            wait_stacks_is_runtime(graph->stacks, function))
            continue;
        double ns = has_samples ? candidate->total_ns : estimate_total(function, candidate, end_ns);
        double weight = ns * (function_is_nameless(function) ? OF_NAMELESS : 1);
        if (weight > best_weight) {
            best = function;
            best_weight = weight;
            best_ns = ns;
        }
        if (!function->throttled_ns && ns > hooked_ns) {
            longest_hooked = function;
            hooked_ns = ns;
        }
    }
    // Few calls of a throttled function were seen, so a caller without a name tells more.
    if (is_for_this_recording && best && best->throttled_ns && hooked_ns >= best_ns)
        return longest_hooked;
    if (!best)
        command_fail(error,
                     "no function was called %d times without waiting for input; name one, or "
                     "record for longer",
                     LEAST_CALLS);
    return best;
}
