// The functions' names, from hook lists (common/format/hook_list.h) that may still be growing.
// Forked children share their parent's, so each list is read once for all who use it.
#pragma once

#include <stdint.h>

#include "launcher/drain/output.h"

typedef struct HookLists HookLists;
typedef struct HookNames HookNames;

HookLists *hook_lists_new(Output *output);
// After all its HookNames have been let go.
void hook_lists_free(HookLists *lists);

HookNames *hook_names_obtain(HookLists *lists, uint32_t number);
void hook_names_unref(HookNames *names);
// The name as a call's line has it, or NULL. It lasts as long as `names`. If there is one, `*list`
// becomes the number of the list that has the line, which may be an inherited one.
const char *hook_names_find(HookNames *names, uint32_t function, uint32_t *list);
// Reads what has been added to the list and to those that it inherits from, and writes them again
// if they have been truncated. `names` may be NULL.
void hook_names_keep_whole(HookNames *names);
