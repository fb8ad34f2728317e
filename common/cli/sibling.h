// Runs `symbol` or `analyze` from the folder that this command is in.
#pragma once

#include <glib.h>
#include <stdbool.h>

// A command line that starts with the sibling's name. It owns its words.
GPtrArray *sibling_command(const char *name);
// Adds `option`, with `value` unless that is NULL.
void sibling_add(GPtrArray *command, const char *option, const char *value);
// Adds `option` once for each of `values`, which may be NULL.
void sibling_add_each(GPtrArray *command, const char *option, char *const *values);

// Returns the exit status, after the sibling or this function has said what failed. Its output
// goes to `output`, or to stderr if that is NULL.
int sibling_run(GPtrArray *command, char **output);
// The same for a caller that can do without, so the sibling's messages are dropped.
bool sibling_try(GPtrArray *command, char **output);
