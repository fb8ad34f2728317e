// What the finding of paths and the resolving of their segments share.
#pragma once

#include "analyzer/studies/critical_path.h"

// A cursor keeps a few blocks, and a path goes back and forth between a few threads.
enum { PATH_READERS = 6 };

typedef struct {
    const Thread *thread;
    EventCursor *cursor;
} PathReader;

struct PathFinder {
    WaitGraph *graph;
    uint64_t to_ns; // the end of the path that is being found
    GArray *segments;
    GPtrArray *links;
    PathReader readers[PATH_READERS]; // the one that was used last comes first
    CallTree *chains;
    GArray *parts, *calls, *samples, *open_calls;
    GHashTable *part_numbers;
};

// These two set up and free what only critical_path_resolve uses.
void path_parts_init(PathFinder *finder);
void path_parts_clear(PathFinder *finder);
