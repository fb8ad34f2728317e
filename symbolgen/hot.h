// --hot: chooses the functions that a recording's stack samples found hot. `analyze` reads the
// recording, and this reads what it says (common/format/hot.h).
#pragma once

#include "symbolgen/selection.h"

typedef struct {
    char *const *recordings;
    char *const *symbol_folders, *const *debug_files; // may be NULL
    const char *min_share;                            // may be NULL
    bool is_quiet;
} HotOptions;

// Adds the functions to the selection, and returns the paths of their modules. Returns NULL with no
// error if `analyze` has said what is wrong.
GStrv hot_choose(Selection *selection, HotOptions options, GError **error);
