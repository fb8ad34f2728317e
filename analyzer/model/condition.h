// The conditions of --where: comparisons such as `fd == 4`, `path =~ "^/tmp"` or `duration > 5ms`,
// joined by && and ||, with ! and parentheses. A comparison is false for a call without that value.
#pragma once

#include "analyzer/model/call.h"

typedef struct Condition Condition;

Condition *condition_parse(const char *text, GError **error);
void condition_free(Condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

// Takes both. `left` may be NULL.
Condition *condition_and(Condition *left, Condition *right);

bool condition_holds(Condition *condition, const Call *call);
// A name that none of the calls asked about so far has had, or NULL.
const char *condition_find_unmet_name(const Condition *condition);
