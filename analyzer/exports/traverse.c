#include "analyzer/exports/traverse.h"

void tree_traverse(const CallTree *tree, const NodeVisitor *visitor, void *context)
{
    g_autoptr(GArray) next_children = g_array_new(false, true, sizeof(guint)); // by depth
    g_array_set_size(next_children, 1);
    for (const TreeNode *node = tree->root; node;) {
        guint *next = &g_array_index(next_children, guint, node->depth);
        if (*next < node->children->len) {
            const TreeNode *child = node->children->pdata[(*next)++];
            if (visitor->enter(context, child)) {
                node = child;
                g_array_set_size(next_children, node->depth + 1);
            }
            continue;
        }
        if (node->parent && visitor->leave)
            visitor->leave(context, node);
        g_array_set_size(next_children, node->depth);
        node = node->parent;
    }
}
