// The critical path of a stretch of one thread's time, such as a call: what had to happen for it
// to end. Where the thread ran, that is the thread itself. Where it waited, it is what the thread
// that ended the wait did meanwhile, and so on through that thread's waits, into any process.
//
//     g_autoptr(PathFinder) finder = path_finder_new(graph);
//     const GArray *segments = critical_path_find(finder, thread, enter_ns, leave_ns);
//     for (each PathSegment *segment)
//         const GArray *parts = critical_path_resolve(finder, segment);
//     return path_finder_check(finder, error);
//
// Finding a path reads no file. Resolving reads calls and samples, and is quickest if the paths are
// asked for in the order of time, forwards or backwards. A graph without waits gives one running
// segment.
#pragma once

#include "analyzer/studies/tree.h"
#include "analyzer/studies/waits.h"

typedef enum {
    SEGMENT_RUNNING,  // or in waits that were too short to be recorded
    SEGMENT_RUNNABLE, // on the run queue, while no recorded thread is known to have had its CPU
    SEGMENT_BLOCKED,  // in a wait that leads no further: a sleep, a disk, an unknown waker
    SEGMENT_UNKNOWN,  // nothing is recorded of the thread at that time
} SegmentState;

// One step from a thread to another, which held it up.
typedef struct PathLink {
    const Wait *wait;
    // By which the other thread let go. For a lock that passed through several holders it need not
    // be `wait->wake`. NULL if the other thread had the CPU that `wait->thread` was ready to use.
    const Wake *wake;
    const struct PathLink *outer; // how `wait->thread` was reached; NULL if it is the first
    size_t depth;                 // 1 if `outer` is NULL
} PathLink;

typedef struct {
    const Thread *thread;
    uint64_t from_ns, to_ns;
    SegmentState state;
    // Of this thread. A running segment has one only if it is the kernel's work for file I/O.
    const Wait *wait;
    const PathLink *via; // NULL on the first thread
} PathSegment;

// Whether the thread ran, and not inside a wait.
static inline bool segment_computes(const PathSegment *segment)
{
    return segment->state == SEGMENT_RUNNING && !segment->wait;
}

// A share of a segment's time, and where its thread was.
typedef struct {
    uint64_t ns;
    // The innermost traced call, whose parents are its traced callers, also unfinished ones. It is
    // the root, which has no function, outside all. Its weights mean nothing. Equal chains are one
    // pointer, which lasts as long as the finder.
    const TreeNode *calls;
    // That of the wait, or of samples; NULL if there is none. The time of each chain of calls is
    // exact, and is divided among the samples that fell into it.
    const Stack *stack;
    uint32_t samples;
    uint64_t sampled_ns; // the CPU time that those stand for
} PathPart;

typedef struct PathFinder PathFinder;

// The graph must outlive it.
PathFinder *path_finder_new(WaitGraph *graph);
void path_finder_free(PathFinder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathFinder, path_finder_free)

// Of PathSegment, in order, with no gap and no overlap from `from_ns` to `to_ns`. The segments and
// their links last until the next path is found; waits and wakes as long as the graph.
const GArray *critical_path_find(PathFinder *finder, const Thread *thread, uint64_t from_ns,
                                 uint64_t to_ns);
// Of PathPart, the longest first. They add up to the segment, which need not be from a path. They
// last until the next segment is resolved.
const GArray *critical_path_resolve(PathFinder *finder, const PathSegment *segment);
// Fails if any file could not be read since the finder was made.
bool path_finder_check(const PathFinder *finder, GError **error);
