#include "analyzer/model/progress.h"

#include "common/cli/terminal.h"

enum { FIRST_DRAWING_US = 300000, REDRAWING_US = 100000, BAR_COLUMNS = 30, TEXT_COLUMNS = 30 };

Progress progress_start(const char *activity, size_t steps)
{
    bool has_room = terminal_columns(stderr) >= BAR_COLUMNS + TEXT_COLUMNS;
    return (Progress){
        .activity = activity,
        .steps = steps,
        .next_drawing_us = has_room ? g_get_monotonic_time() + FIRST_DRAWING_US : G_MAXINT64,
    };
}

void progress_step(Progress *progress)
{
    progress->done++;
    gint64 now_us = g_get_monotonic_time();
    if (now_us < progress->next_drawing_us)
        return;
    progress->next_drawing_us = now_us + REDRAWING_US;
    progress->is_drawn = true;
    g_autofree char *bar = g_strnfill(BAR_COLUMNS * progress->done / progress->steps, '#');
    fprintf(stderr, "\r%s [%-*s] %3zu%%", progress->activity, BAR_COLUMNS, bar,
            100 * progress->done / progress->steps);
}

void progress_end(Progress *progress)
{
    if (progress->is_drawn)
        fputs("\r\033[K", stderr);
    progress->is_drawn = false;
}
