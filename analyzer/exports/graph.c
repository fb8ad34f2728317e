#include "analyzer/exports/graph.h"

#include "analyzer/exports/traverse.h"

static guint hash_edge(const void *key)
{
    const GraphEdge *edge = key;
    return edge->caller->index * 2654435761U + edge->callee->index;
}

static gboolean equal_edges(const void *left, const void *right)
{
    const GraphEdge *a = left;
    const GraphEdge *b = right;
    return a->caller == b->caller && a->callee == b->callee;
}

static GraphNode *node_for(CallGraph *graph, const Function *function)
{
    GraphNode *node = g_hash_table_lookup(graph->by_function, function);
    if (!node) {
        node = g_memdup2(&(GraphNode){function, .index = graph->nodes->len}, sizeof *node);
        g_ptr_array_add(graph->nodes, node);
        g_hash_table_insert(graph->by_function, (void *)function, node);
    }
    return node;
}

// NULL for a node at the top of the tree.
static GraphEdge *edge_into(CallGraph *graph, const TreeNode *place)
{
    if (!place->parent->function)
        return NULL;
    GraphEdge ends = {.caller = node_for(graph, place->parent->function),
                      .callee = node_for(graph, place->function)};
    GraphEdge *edge = g_hash_table_lookup(graph->by_ends, &ends);
    if (!edge) {
        edge = g_memdup2(&ends, sizeof ends);
        g_ptr_array_add(graph->edges, edge);
        g_hash_table_add(graph->by_ends, edge);
    }
    return edge;
}

static bool enter_place(void *graph, const TreeNode *place)
{
    GraphNode *node = node_for(graph, place->function);
    node->count += place->count;
    node->self += place->self;
    node->total += node->nesting++ ? 0 : place->total;
    GraphEdge *edge = edge_into(graph, place);
    if (edge) {
        edge->count += place->count;
        edge->total += edge->nesting++ ? 0 : place->total;
    }
    return true;
}

static void leave_place(void *graph, const TreeNode *place)
{
    node_for(graph, place->function)->nesting--;
    GraphEdge *edge = edge_into(graph, place);
    if (edge)
        edge->nesting--;
}

CallGraph *call_graph_new(const CallTree *tree)
{
    CallGraph *graph = g_new(CallGraph, 1);
    graph->nodes = g_ptr_array_new_with_free_func(g_free);
    graph->edges = g_ptr_array_new_with_free_func(g_free);
    graph->by_function = g_hash_table_new(NULL, NULL);
    graph->by_ends = g_hash_table_new(hash_edge, equal_edges);
    tree_traverse(tree, &(NodeVisitor){enter_place, leave_place}, graph);
    return graph;
}

void call_graph_free(CallGraph *graph)
{
    if (!graph)
        return;
    g_hash_table_unref(graph->by_function);
    g_hash_table_unref(graph->by_ends);
    g_ptr_array_unref(graph->edges);
    g_ptr_array_unref(graph->nodes);
    g_free(graph);
}
