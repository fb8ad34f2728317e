// Reads the files of one configuration into its sections, and those into groups.
#pragma once

#include "common/config/scope.h"

typedef struct {
    Config config; // first, so that the one converts to the other
    Arena arena;
    Scope *scope;
} LoadedConfig;

// Reads `text` under the name `path`, or the file `path` if `text` is NULL. The caller frees the
// arena of `loaded`, which starts zeroed, also after a failure.
bool loader_load(LoadedConfig *loaded, const Machine *machine, const char *path, const char *text,
                 const char *shipped_folder, Problem *problem);
