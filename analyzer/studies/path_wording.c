// The segments are summed into a tree of *steps*. A wait's children are what happened during it.
#include "analyzer/studies/path_wording.h"

#include "analyzer/studies/wait_profile.h"
#include "common/cli/units.h"

enum { MOST_LINES = 6, MOST_FUNCTIONS = 3 };

typedef enum { STEP_RAN, STEP_WAITED, STEP_UNKNOWN } StepKind;

typedef struct {
    StepKind kind;
    const Thread *thread;
    // Of waits.
    Waited waited;
    const char *object;
    const Function *function;
    const Wait *wait; // the first of them

    uint64_t ns;
    uint64_t kernel_ns; // of a wait for a file: the part in which the thread was on the CPU
    GPtrArray *children;
    CallTree *ran;          // where it ran
    const Function *let_go; // where it then ended the wait above
} Step;

typedef struct {
    WaitGraph *graph;
    PathFinder *finder;
    GPtrArray *lines;
    uint64_t total_ns;
} Teller;

static void free_step(void *data)
{
    Step *step = data;
    g_ptr_array_unref(step->children);
    call_tree_free(step->ran);
    g_free(step);
}

// `key.ns` is added to the step.
static Step *add_step(Step *parent, Step key)
{
    for (size_t i = 0; i < parent->children->len; i++) {
        Step *step = parent->children->pdata[i];
        if (step->kind == key.kind && step->thread == key.thread && step->waited == key.waited &&
            step->object == key.object && step->function == key.function) {
            step->ns += key.ns;
            return step;
        }
    }
    key.children = g_ptr_array_new_with_free_func(free_step);
    key.ran = key.kind == STEP_RAN ? call_tree_new(WEIGHT_NS) : NULL;
    g_ptr_array_add(parent->children, g_memdup2(&key, sizeof key));
    return parent->children->pdata[parent->children->len - 1];
}

// The time on the run queue after a wake-up is a step inside the wait.
static Step *add_wait(Teller *teller, Step *parent, const Wait *wait, bool is_queued, uint64_t ns)
{
    Step key = {STEP_WAITED, wait->thread, wait->kind, wait_object_name(teller->graph, wait),
                // Where a wait for pages lies is a guess.
                wait->is_for_pages ? NULL
                                   : wait_profile_function(teller->graph, teller->finder, wait),
                wait, .ns = ns};
    Step *step = add_step(parent, key);
    if (is_queued && wait->kind != WAITED_CPU)
        step = add_step(step, (Step){STEP_WAITED, wait->thread, WAITED_CPU,
                                     wait->is_throttled ? "the CPU quota" : "a CPU", .wait = wait,
                                     .ns = ns});
    return step;
}

static Step *add_links(Teller *teller, Step *root, const PathLink *link, uint64_t ns)
{
    return link ? add_wait(teller, add_links(teller, root, link->outer, ns), link->wait,
                           !link->wake, ns)
                : root;
}

// The traced calls, and then what a sample shows inside the innermost of them.
static void add_part(Teller *teller, CallTree *tree, const PathPart *part)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    guint first = 0, end = 0;
    if (part->stack) {
        stack_list_functions(part->stack, true, functions);
        g_ptr_array_find(
            functions, wait_stacks_own_frame(teller->graph->stacks, part->stack)->function, &first);
        if (!g_ptr_array_find(functions, part->calls->function, &end))
            end = part->calls->function ? 0 : functions->len;
    }
    g_ptr_array_set_size(functions, end);
    for (const TreeNode *call = part->calls; call->function; call = call->parent)
        g_ptr_array_add(functions, (void *)call->function);
    TreeNode *node = tree->root;
    for (size_t i = functions->len; i-- > MIN(first, end);) {
        node = call_tree_descend(tree, node, functions->pdata[i]);
        node->count += i < end; // so its time is an estimate
    }
    node->self += part->ns;
}

static void add_segment(Teller *teller, Step *root, const PathSegment *segment)
{
    uint64_t ns = segment->to_ns - segment->from_ns;
    root->ns += ns;
    Step *parent = add_links(teller, root, segment->via, ns);
    if (segment->wait) {
        Step *step =
            add_wait(teller, parent, segment->wait, segment->state == SEGMENT_RUNNABLE, ns);
        step->kernel_ns += segment->state == SEGMENT_RUNNING ? ns : 0;
    } else if (segment->state == SEGMENT_UNKNOWN) {
        add_step(parent, (Step){STEP_UNKNOWN, segment->thread, .ns = ns});
    } else {
        Step *step = add_step(parent, (Step){STEP_RAN, segment->thread, .ns = ns});
        step->let_go = segment->via ? wake_function(teller->graph, segment->via->wake) : NULL;
        const GArray *parts = critical_path_resolve(teller->finder, segment);
        for (size_t i = 0; i < parts->len; i++)
            add_part(teller, step->ran, &g_array_index(parts, PathPart, i));
    }
}

static void append_duration(GString *text, const char *before, uint64_t ns)
{
    g_autofree char *duration = units_duration(ns);
    g_string_append_printf(text, "%s%s", before, duration);
}

// The innermost function that still has most of the node's time.
static const TreeNode *find_main_function(const TreeNode *node)
{
    for (uint64_t least_ns = node->total / 3 * 2;
         node->children->len && ((const TreeNode *)node->children->pdata[0])->total > least_ns;)
        node = node->children->pdata[0];
    return node;
}

static void append_function(GString *text, const char *before, const TreeNode *node)
{
    g_string_append_printf(text, "%s%s", before, function_title(node->function));
    append_duration(text, node->count ? " about " : " ", node->total);
}

static void append_running(GString *text, const Step *step, bool must_add_up)
{
    call_tree_finish(step->ran);
    const TreeNode *main = find_main_function(step->ran->root);
    bool is_all = main->function && (!must_add_up || main->total == step->ns);
    if (is_all)
        append_function(text, "ran ", main);
    else
        append_duration(text, "ran ", step->ns);
    size_t listed = 0;
    for (; listed < MIN(main->children->len, MOST_FUNCTIONS); listed++) {
        const TreeNode *child = main->children->pdata[listed];
        if (child->total < step->ns / 5)
            break;
        append_function(text, listed ? " and " : ", of that ", find_main_function(child));
    }
    if (!listed && !is_all && main->function)
        append_function(text, ", of that ", main);
    if (!listed && !main->function && step->let_go)
        g_string_append_printf(text, " and let go in %s", function_title(step->let_go));
}

static void append_wait(GString *text, const Step *step)
{
    append_duration(text, step->waited == WAITED_SLEEP ? "slept " : "waited ", step->ns);
    if (step->waited != WAITED_SLEEP)
        g_string_append_printf(text, " for %s", step->object);
    const char *function = step->function ? function_title(step->function) : NULL;
    const char *user = strstr(step->object, " used by ");
    if (function && !(user && strcmp(user + strlen(" used by "), function) == 0))
        g_string_append_printf(text, "%s in %s", user ? "," : "", function);
    if (step->kernel_ns > step->ns / 5) {
        append_duration(text, " (the kernel computed for ", step->kernel_ns);
        g_string_append(text, " of that)");
    }
}

// Why the path leads no further from a wait, or NULL if that goes without saying.
static const char *explain_end(const Step *step)
{
    const Wait *wait = step->wait;
    if (step->waited == WAITED_CPU)
        return wait->kind != WAITED_CPU || wait->is_throttled ? NULL
               : wait->cpu ? "probably something outside the recorded threads had it"
                           : "who had it is not known";
    if (wait->wake && wait_outlasts_wake(wait, wait->wake))
        return "the data had been sent, but had not arrived";
    if (step->waited == WAITED_SLEEP || step->waited == WAITED_FILE || wait->is_placed ||
        (wait->resource && wait->resource->id.type == OBJECT_TIMER))
        return NULL;
    return wait->flags & WAIT_TIMED_OUT ? (wait->resource ? "it timed out" : NULL)
           : wait->flags & WAIT_IS_OPEN ? "it had not ended"
                                        : "who ended it is not known";
}

static int compare_steps(const void *left, const void *right)
{
    const Step *a = *(Step *const *)left, *b = *(Step *const *)right;
    return (a->ns < b->ns) - (a->ns > b->ns);
}

// Returns how many of the children are worth telling, and puts them first.
static size_t choose_children(const Teller *teller, const Step *step, uint64_t least_ns)
{
    g_ptr_array_sort(step->children, compare_steps);
    size_t count = 0;
    while (count < MIN(step->children->len, MOST_LINES) &&
           ((const Step *)step->children->pdata[count])->ns >=
               MAX(least_ns, teller->total_ns / 100))
        count++;
    return count;
}

// Finishes the line that `text` begins, and adds those that belong under it.
static void tell(Teller *teller, const Step *step, const Step *parent, GString *text, int indent)
{
    if (step->thread != parent->thread) {
        g_autofree char *name = wait_graph_name_thread(teller->graph, step->thread, parent->thread);
        bool is_vague = parent->wait->flags & WAIT_IS_VAGUE && parent->waited != WAITED_CPU;
        g_string_append_printf(text, "%s%s ", is_vague ? "probably " : "", name);
    } else if (parent->wait) {
        g_string_append(text, "it was woken but ");
    }
    if (step->kind == STEP_RAN)
        append_running(text, step, !parent->wait);
    else if (step->kind == STEP_WAITED)
        append_wait(text, step);
    else
        append_duration(text, "was not yet recorded for ", step->ns);

    size_t count = choose_children(teller, step, step->ns / 10);
    uint64_t own_ns = step->ns, told_ns = 0;
    for (size_t i = 0; i < step->children->len; i++) {
        own_ns -= ((const Step *)step->children->pdata[i])->ns;
        told_ns += i < count ? ((const Step *)step->children->pdata[i])->ns : 0;
    }
    uint64_t others_ns = step->ns - own_ns - told_ns;
    bool has_others = others_ns > step->ns / 5;
    const char *end = step->wait && own_ns > step->ns / 5 ? explain_end(step) : NULL;
    if (count == 1 && !end && !has_others) {
        tell(teller, step->children->pdata[0], step, g_string_append(text, ", while "), indent);
        return;
    }
    if (!count && !has_others) {
        g_string_append_printf(text, "%s%s", end ? "; " : "", end ?: "");
        g_ptr_array_add(teller->lines, g_string_free(text, false));
        return;
    }
    g_ptr_array_add(teller->lines, g_string_free(g_string_append(text, ", while"), false));
    g_autofree char *margin = g_strnfill(indent + 2, ' ');
    for (size_t i = 0; i < count; i++)
        tell(teller, step->children->pdata[i], step, g_string_new(margin), indent + 2);
    g_autofree char *others = units_duration(others_ns);
    g_autofree char *own = units_duration(own_ns);
    if (has_others)
        g_ptr_array_add(teller->lines, g_strdup_printf("%s%s went to %zu smaller parts", margin,
                                                       others, step->children->len - count));
    if (end)
        g_ptr_array_add(teller->lines, g_strdup_printf("%sfor %s, %s", margin, own, end));
}

char **critical_path_describe(WaitGraph *graph, PathFinder *finder, const Thread *thread,
                              const GArray *segments)
{
    const PathSegment *all = (const PathSegment *)segments->data;
    if (!segments->len || (segments->len == 1 && !all->wait && !all->via))
        return NULL;
    Teller teller = {graph, finder, .lines = g_ptr_array_new()};
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(free_step);
    Step root = {.thread = thread, .children = steps};
    for (size_t i = 0; i < segments->len; i++)
        add_segment(&teller, &root, &all[i]);
    uint64_t rest_ns = teller.total_ns = root.ns;
    size_t count = choose_children(&teller, &root, 0);
    count += count + 1 == steps->len;
    for (size_t i = 0; i < count; i++) {
        tell(&teller, steps->pdata[i], &root, g_string_new(NULL), 0);
        rest_ns -= ((const Step *)steps->pdata[i])->ns;
    }
    g_autofree char *rest = units_duration(rest_ns);
    if (count < steps->len)
        g_ptr_array_add(teller.lines,
                        g_strdup_printf("%s went to %zu smaller parts", rest, steps->len - count));
    g_ptr_array_add(teller.lines, NULL);
    return (char **)g_ptr_array_free(teller.lines, false);
}
