#include "analyzer/exports/html_excess.h"

#include "analyzer/exports/thread_states.h"

// A node's `self` sums the slow calls, and until the end its `count` sums the typical ones.
typedef struct {
    WaitGraph *graph;
    PathFinder *finder;
    bool with_inlined;
    const Function *function;
    CallTree *tree;
    GPtrArray *frames;
} Builder;

static TreeNode *descend_to_remark(Builder *builder, TreeNode *node, char *remark)
{
    g_autofree char *name = g_strconcat("[", remark, "]", NULL);
    g_free(remark);
    return call_tree_descend(builder->tree, node,
                             recording_add_function(builder->graph->recording, name, NULL, 0));
}

static TreeNode *descend_to_wait(Builder *builder, TreeNode *node, const Wait *wait, bool is_queued)
{
    return descend_to_remark(
        builder, node,
        is_queued ? g_strdup("run queue")
                  : thread_states_label(&(ThreadStates){.graph = builder->graph}, wait));
}

// Follows the traced calls from the outermost of `top`, or all of them if that is NULL, and then
// the stack's frames inside the innermost.
static TreeNode *descend_to_part(Builder *builder, TreeNode *node, const PathPart *part,
                                 const Function *top, bool with_stack)
{
    GPtrArray *frames = builder->frames;
    g_ptr_array_set_size(frames, 0);
    guint inside;
    if (with_stack && part->stack) {
        stack_list_functions(part->stack, builder->with_inlined, frames);
        if (g_ptr_array_find(frames, part->calls->function, &inside))
            g_ptr_array_set_size(frames, inside);
        else if (part->calls->function)
            g_ptr_array_set_size(frames, MIN(frames->len, 1));
    }
    size_t length = frames->len;
    for (const TreeNode *call = part->calls; call->function; call = call->parent) {
        g_ptr_array_add(frames, (void *)call->function);
        if (!top || call->function == top)
            length = frames->len;
    }
    while (length)
        node = call_tree_descend(builder->tree, node, frames->pdata[--length]);
    return node;
}

// To where each thread on the way waited for the next.
static TreeNode *descend_along(Builder *builder, const PathLink *link)
{
    g_autoptr(GPtrArray) links = g_ptr_array_new();
    for (; link; link = link->outer)
        g_ptr_array_add(links, (void *)link);
    TreeNode *node = builder->tree->root;
    for (size_t i = links->len; i-- > 0;) {
        link = links->pdata[i];
        const Wait *wait = link->wait;
        uint64_t middle_ns = wait->start_ns + wait_duration_ns(wait) / 2;
        PathSegment instant = {wait->thread, middle_ns, middle_ns + 1, SEGMENT_BLOCKED,
                               .wait = wait};
        const GArray *parts = critical_path_resolve(builder->finder, &instant);
        if (parts->len)
            node = descend_to_part(builder, node, &g_array_index(parts, PathPart, 0),
                                   link->outer ? NULL : builder->function, false);
        node = descend_to_wait(builder, node, wait, !link->wake);
    }
    return node;
}

static void add_call(Builder *builder, const CallSpan *call, bool is_slow)
{
    const GArray *segments =
        critical_path_find(builder->finder, call->thread, call->enter_ns, call->leave_ns);
    for (size_t i = 0; i < segments->len; i++) {
        const PathSegment *segment = &g_array_index(segments, PathSegment, i);
        TreeNode *base = descend_along(builder, segment->via);
        const GArray *parts = critical_path_resolve(builder->finder, segment);
        for (size_t j = 0; j < parts->len; j++) {
            const PathPart *part = &g_array_index(parts, PathPart, j);
            TreeNode *node =
                descend_to_part(builder, base, part, segment->via ? NULL : builder->function,
                                segment_computes(segment));
            if (segment->wait)
                node = descend_to_wait(builder, node, segment->wait,
                                       segment->state == SEGMENT_RUNNABLE);
            *(is_slow ? &node->self : &node->count) += part->ns;
        }
    }
}

// Returns how many of them it took, evenly spread.
static size_t add_calls(Builder *builder, const GArray *calls, bool are_slow)
{
    size_t count = MIN(calls->len, EXCESS_MOST_CALLS);
    for (size_t i = 0; i < count; i++)
        add_call(builder, &g_array_index(calls, CallSpan, i * calls->len / count), are_slow);
    return count;
}

CallTree *excess_tree_new(const Slicer *slicer, const Tail *tail, const Hump *hump)
{
    if (!hump->followed || !hump->followed->len || !tail->followed_typical ||
        !tail->followed_typical->len)
        return NULL;
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    Builder builder = {slicer->graph,  slicer->finder,           slicer->with_inlined,
                       tail->function, call_tree_new(WEIGHT_NS), frames};
    size_t slow = add_calls(&builder, hump->followed, true);
    size_t typical = add_calls(&builder, tail->followed_typical, false);
    for (size_t i = 0; i < builder.tree->nodes->len; i++) {
        TreeNode *node = builder.tree->nodes->pdata[i];
        uint64_t slow_ns = node->self / slow, typical_ns = node->count / typical;
        node->self = slow_ns - MIN(slow_ns, typical_ns);
        node->count = 0;
    }
    call_tree_finish(builder.tree);
    return builder.tree;
}
