// Describes what a descent has found: the waits, the thread, the functions worth naming and a line.
#include <math.h>

#include "analyzer/studies/tail_chains.h"
#include "analyzer/studies/tail_descent.h"

enum { MOST_NAMES = 4, LEAST_POLLS = 2 };

static char *describe_line(const Stack *stack, const Function *function)
{
    for (size_t i = 0; stack && i < stack->depth; i++)
        for (size_t frame = 0; frame < place_locate(stack->places[i])->frame_count; frame++)
            if (place_frame_function(stack->places[i], frame) == function)
                return place_describe_line(stack->places[i], frame);
    return NULL;
}

// The function's source line that has most of the time, or NULL.
static char *find_line(const GArray *terms, const Function *function)
{
    g_autoptr(GHashTable) totals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *best = NULL;
    double best_ns = 0, all_ns = 0;
    for (const Term *term = term_at(terms, 0); term < term_at(terms, terms->len); term++) {
        g_autofree char *line =
            term->scale > 0 ? describe_line(term->slice->key.stack, function) : NULL;
        if (!line || !*line)
            continue;
        double *ns = g_hash_table_lookup(totals, line);
        if (!ns)
            g_hash_table_insert(totals, g_strdup(line), ns = g_new0(double, 1));
        all_ns += term_ns(term);
        if ((*ns += term_ns(term)) > best_ns) {
            best_ns = *ns;
            g_free(best);
            best = g_steal_pointer(&line);
        }
    }
    return best_ns >= DOMINANT * all_ns ? g_steal_pointer(&best) : NULL;
}

// Whether it only leads on to the function in which the chain ends. Of a runtime's functions, the
// first tells, and the last before another module, such as a container's before malloc.
static bool is_on_the_way(const Descent *descent, const GPtrArray *chain, size_t index)
{
    const Function *function = chain->pdata[index];
    if (index + 1 == chain->len)
        return false;
    return function_is_nameless(function) ||
           (index && descent_is_runtime(descent, chain->pdata[index - 1]) &&
            function->module == ((const Function *)chain->pdata[index + 1])->module);
}

// The outermost traced call that typical calls hardly make, or NULL. Samples cannot tell that of a
// short function, as few of them hit its typical calls.
static const Function *find_detour(const Descent *descent)
{
    const Function *detour = NULL;
    for (const TreeNode *call = VOTE(descent->terms, calls, NULL).calls;
         call && call->function && call->function != descent->slicer->function; call = call->parent)
        if (slices_hardly_run(descent->typical, call->function) &&
            !function_is_nameless(call->function))
            detour = call->function;
    return detour;
}

// The chain from `first` on, or from where it leaves the way of typical calls. A long one keeps its
// two ends, the detour, the last function that the user knows, and the one that this called.
static GPtrArray *shorten(const Descent *descent, const GPtrArray *chain, size_t first)
{
    size_t familiar = chain->len, telling = 0, told = 0;
    for (size_t i = 0; i < chain->len; i++)
        familiar = descent_is_familiar(descent, chain->pdata[i]) ? i : familiar;
    while (first + 1 < chain->len && !descent_is_runtime(descent, chain->pdata[first]) &&
           (!slices_hardly_run(descent->typical, chain->pdata[first]) ||
            function_is_nameless(chain->pdata[first])))
        first++;
    first = MIN(first, familiar);
    for (size_t i = first; i < chain->len; i++)
        telling += !is_on_the_way(descent, chain, i);
    const Function *detour = find_detour(descent);
    GPtrArray *shown = g_ptr_array_new();
    for (size_t i = first; i < chain->len; i++) {
        bool is_telling = !is_on_the_way(descent, chain, i);
        told += is_telling;
        bool is_at_end =
            telling <= MOST_NAMES + 1 || told <= MOST_NAMES / 2 || told + MOST_NAMES / 2 > telling;
        bool is_shown = i == first || i == familiar || chain->pdata[i] == detour ||
                        (is_telling && (is_at_end || i == familiar + 1));
        if (is_shown || shown->pdata[shown->len - 1])
            g_ptr_array_add(shown, is_shown ? chain->pdata[i] : NULL);
    }
    return shown;
}

static bool is_lambda(const Function *function)
{
    return g_regex_match_simple("::(lambda|closure)\\b", function_title(function), G_REGEX_RAW, 0);
}

// On another thread, what lies outside the function that let go is only how the thread got there.
// So are the start routine after which the thread is named, and a lambda that wraps a job.
static size_t find_start(const Descent *descent, GPtrArray *chain, const char *thread)
{
    if (!thread || !chain->len)
        return 0;
    guint first = 0, last = chain->len - 1;
    while (last && descent_is_runtime(descent, chain->pdata[last]))
        last--;
    if (!g_ptr_array_find(chain, VOTE(descent->terms, let_go, NULL).let_go, &first))
        for (guint i = last + 1, names = 0; i-- > 0 && names < MOST_NAMES; first = i)
            names += !function_is_nameless(chain->pdata[i]);
    for (guint i = first; i <= last; i++) {
        const char *title = function_title(chain->pdata[i]);
        g_autofree char *namesake = g_strdup_printf("thread %s (", title);
        if (g_str_has_prefix(thread, namesake) || g_str_equal(title, "main"))
            first = i + 1;
    }
    while (first < last && is_lambda(chain->pdata[first]))
        first++;
    return MIN(first, last);
}

// Splits the shown chain behind the last function that has all of the part's time.
static void split_off_most(const Descent *descent, TailPart *part)
{
    part->whole = part->chain->len;
    for (guint index; part->whole; part->whole--) {
        void *function = part->chain->pdata[part->whole - 1];
        if (function && g_ptr_array_find(descent->chain, function, &index) &&
            index < descent->whole)
            return;
    }
    g_ptr_array_insert(part->chain, 0, descent->chain->pdata[descent->whole - 1]);
    part->whole = 1;
}

static TailWait describe_wait(SliceWait wait, bool is_majority)
{
    return (TailWait){wait.kind,
                      wait.object ? g_strconcat(wait.object, is_majority ? "" : " and others", NULL)
                                  : NULL};
}

// Such as _Fork inside fork.
static bool is_inner_version(const Function *callee, const Function *caller)
{
    return *callee->name == '_' && callee->module == caller->module &&
           strcasestr(callee->name, caller->name);
}

// The chain without the program's own wrappers of a wait, such as WaitLatch, and without a
// runtime's inner versions of its last function. They say nothing.
static GPtrArray *cut_wrappers(const Descent *descent)
{
    GPtrArray *chain = g_ptr_array_copy(descent->chain, NULL, NULL);
    SliceKey key = VOTE(descent->terms, stack, NULL);
    const OwnFrame *own = key.end.object && key.stack
                              ? wait_stacks_own_frame(descent->slicer->graph->stacks, key.stack)
                              : NULL;
    guint index;
    if (own && g_ptr_array_find(chain, own->function, &index) && index + 1 < chain->len &&
        !descent_is_runtime(descent, chain->pdata[index + 1]))
        g_ptr_array_set_size(chain, (int)index + 1);
    while (chain->len > 1 && descent_is_runtime(descent, chain->pdata[chain->len - 2]) &&
           is_inner_version(chain->pdata[chain->len - 1], chain->pdata[chain->len - 2]))
        g_ptr_array_set_size(chain, (int)chain->len - 1);
    return chain;
}

// A command is often started through a shell, so all that take a fair part of the time are named.
static char *name_starting_processes(const Descent *descent, const Process *own)
{
    static const double FAIR_PART = 0.1;
    g_autoptr(GHashTable) totals = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < descent->terms->len; i++) {
        const Term *term = term_at(descent->terms, i);
        const Process *process = term->slice->key.thread->process;
        if (process == own || !*process->name || term->scale < 0)
            continue;
        double *ns = g_hash_table_lookup(totals, process->name),
               least_ns = FAIR_PART * descent->sum.extra;
        if (!ns)
            g_hash_table_insert(totals, (void *)process->name, ns = g_new0(double, 1));
        if (*ns < least_ns && (*ns += term_ns(term)) >= least_ns)
            g_string_append_printf(names, "%s%s", names->len ? " and " : "", process->name);
    }
    return names->len ? g_strdup(names->str) : NULL;
}

static void describe_place(const Descent *descent, TailPart *part)
{
    bool is_majority;
    SliceKey key = VOTE(descent->terms, thread, &is_majority);
    if (key.thread != key.caller) {
        g_autofree char *name =
            wait_graph_name_thread(descent->slicer->graph, key.thread, key.caller);
        part->thread = g_strconcat(name, is_majority ? "" : " or another", NULL);
    }
    if (part->is_unrecorded)
        part->starting = name_starting_processes(descent, key.caller->process);
    g_autoptr(GPtrArray) chain = cut_wrappers(descent);
    part->chain = shorten(descent, chain, find_start(descent, chain, part->thread));
    if (part->chain->len)
        split_off_most(descent, part);
    const Function *deepest = key.thread == key.caller ? descent->slicer->function : NULL;
    for (size_t i = 0; i < chain->len; i++)
        if (!descent_is_runtime(descent, chain->pdata[i]))
            deepest = chain->pdata[i];
    part->line = deepest ? find_line(descent->terms, deepest) : NULL;
    part->line_function = deepest;
    // Where the studied function calls a runtime itself, only the line says which call that is.
    if (part->line && part->chain->len && deepest == descent->slicer->function &&
        !g_ptr_array_find(part->chain, deepest, NULL)) {
        g_ptr_array_insert(part->chain, 0, (void *)deepest);
        part->whole++;
    }
}

static bool is_named_for_waiting(const Function *function)
{
    return g_regex_match_simple("spin|lock|wait|acquire|yield|pause|relax|back_?off|poll|retry|"
                                "contend|barrier|sync|g?omp_",
                                function->name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

// A function that spins is run by typical calls too, or else is named for it.
static bool is_ordinary_work(const Descent *descent)
{
    const GPtrArray *chain = descent->chain;
    if (!chain->len || !descent->typical || descent->traced_sum.typical > 0)
        return false;
    for (size_t i = 0; i < chain->len; i++)
        if (function_is_nameless(chain->pdata[i]) || is_named_for_waiting(chain->pdata[i]))
            return false;
    return true;
}

// A page fault takes 0.2 to 10 us, the most in a virtual machine, so much rarer ones cannot matter.
// They are counted by the millisecond or so. In less than several times that, their number is a
// guess, and unless they can explain all of the time they may have come just before it.
static void judge_faults(const Sum *sum, TailPart *part)
{
    static const double LONGEST_FAULT_NS = 10000, LEAST_PART = 1.0 / 3, WELL_COUNTED_NS = 4000000;
    double most_ns = sum->faults * LONGEST_FAULT_NS;
    bool is_well_counted = sum->extra >= WELL_COUNTED_NS;
    if (sum->faults < 1 || most_ns < LEAST_PART * sum->extra)
        return;
    part->faulting = is_well_counted || most_ns >= sum->extra ? FAULTS_MATTER : FAULTS_MAY_MATTER;
    part->faults = is_well_counted ? round(sum->faults) : 0;
}

// These functions of runtimes use the CPU for long only while they wait.
static bool spins(const Descent *descent)
{
    // An OpenMP region also runs the program's code, which may have no name to be in the chain.
    const GPtrArray *all = terms_vote(descent->terms, offsetof(SliceKey, stack), NULL)->functions;
    const Function *last = descent->whole ? descent->chain->pdata[descent->whole - 1] : NULL;
    if (last && g_str_equal(last->name, "GOMP_parallel"))
        return descent_is_runtime(descent, all->pdata[all->len - 1]);
    for (size_t i = 0; i < descent->whole; i++)
        if (g_regex_match_simple("^(pthread_spin_lock$|sched_yield$|"
                                 "GOMP_(barrier|(critical|critical_name|atomic)_start)|"
                                 "omp_set_(nest_)?lock|__kmpc_(critical|barrier))",
                                 ((const Function *)descent->chain->pdata[i])->name, G_REGEX_RAW,
                                 0))
            return true;
    return false;
}

TailPart descent_describe(const Descent *descent)
{
    bool is_majority;
    TailPart part = {.is_sampled = descent->sum.samples >= LEAST_SAMPLES};
    SliceKey key = VOTE(descent->terms, first.object, &is_majority);
    part.first = describe_wait(key.first, is_majority);
    part.is_unrecorded = key.is_unrecorded;
    part.use = key.use;
    key = VOTE(descent->terms, last.object, &is_majority);
    part.last = describe_wait(key.last, is_majority);
    key = VOTE(descent->terms, end.object, &is_majority);
    part.end = describe_wait(key.end, is_majority);
    const Stack *stack = VOTE(descent->terms, first_stack, NULL).first_stack;
    g_autoptr(GPtrArray) site = stack ? chain_of_stack(descent->slicer, stack) : g_ptr_array_new();
    while (site->len && (descent_is_runtime(descent, site->pdata[site->len - 1]) ||
                         (site->len > 1 && function_is_nameless(site->pdata[site->len - 1]))))
        g_ptr_array_set_size(site, site->len - 1);
    part.site = shorten(descent, site, 0);
    describe_place(descent, &part);
    part.is_ordinary_work = is_ordinary_work(descent);
    part.landmark = descent->landmark;
    part.largest_of_many = descent->largest_of_many;
    part.spins = spins(descent);
    part.may_spin = part.spins || (descent->whole &&
                                   is_named_for_waiting(descent->chain->pdata[descent->whole - 1]));
    part.throws = descent_mostly_unwinds(descent);
    part.polls = part.end.kind == WAITED_SLEEP && descent->sum.segments >= LEAST_POLLS;
    judge_faults(&descent->sum, &part);
    return part;
}

void tail_part_clear(void *data)
{
    TailPart *part = data;
    char *texts[] = {part->first.object, part->last.object, part->end.object,
                     part->thread,       part->starting,    part->line};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_ptr_array_unref(part->site);
    g_ptr_array_unref(part->chain);
}
