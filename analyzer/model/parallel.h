// Spreads jobs over the cores that the process may use.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef bool (*ParallelJob)(void *context, unsigned worker, size_t index, GError **error);

// `worker` is always below this.
unsigned parallel_workers(void);
// Jobs are begun in order, and none after one has failed. The error is that of the earliest.
bool parallel_for(size_t count, ParallelJob job, void *context, GError **error);
