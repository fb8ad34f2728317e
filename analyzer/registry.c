#include "analyzer/registry.h"

// The prefix of each VIEW_DEFINE, one a line.
// clang-format off
#define EACH_VIEW(DO) \
    DO(table_view) \
    DO(tail_view) \
    DO(slowest_view) \
    DO(histogram_view) \
    DO(tree_view) \
    DO(replay_view) \
    DO(unfinished_view) \
    DO(hooks_view) \
    DO(dump_view) \

#define EACH_EXPORT(DO)

// clang-format on

#define DECLARE(prefix) GType prefix##_get_type(void);
EACH_VIEW(DECLARE)
EACH_EXPORT(DECLARE)

#define LIST(prefix) prefix##_get_type,
static GType (*const TYPES[])(void) = {EACH_VIEW(LIST) EACH_EXPORT(LIST)};

size_t registry_size(void)
{
    return G_N_ELEMENTS(TYPES);
}

GType registry_type(size_t index)
{
    return TYPES[index]();
}
