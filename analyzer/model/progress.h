// A progress bar on stderr, if that is a terminal and the work takes long enough to want one.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *activity;
    size_t steps, done;
    gint64 next_drawing_us;
    bool is_drawn;
} Progress;

Progress progress_start(const char *activity, size_t steps);
// One thread at a time.
void progress_step(Progress *progress);
// Erases the bar.
void progress_end(Progress *progress);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_end)
