// The time of some calls, cut into slices along their critical paths. A slice is all the time that
// was spent in the same way: behind the same waits, by the same thread, in the same functions.
// Without waits in the recording a path never leaves its thread, and without samples a slice ends
// at the innermost traced call.
#pragma once

#include "analyzer/model/span_parts.h"
#include "analyzer/studies/critical_path.h"

typedef struct {
    const Thread *thread;
    uint64_t enter_ns, leave_ns;
    uint64_t rule, key; // if the studied function is a span
} CallSpan;

// All zeros for no wait.
typedef struct {
    const char *object; // as wait_object_name has it
    uintptr_t kind;     // a Waited; as wide as the rest, since keys are compared as bytes
} SliceWait;

typedef struct {
    // The waits that led to another thread: that of the call itself, and the last if there are
    // more.
    SliceWait first, last;
    const Stack *first_stack;
    const Thread *caller;   // the call's own thread
    const Function *let_go; // where `thread` ended the last of them
    const Thread *thread;
    SliceWait end; // in which `thread` was, if it did not run
    uintptr_t is_unrecorded;
    uintptr_t use; // a SpanUse: what the call's own thread was at
    const TreeNode *calls;
    const Stack *stack;
} SliceKey;

typedef struct Slice {
    SliceKey key;
    double ns, faults;
    double sampled_ns;
    uint64_t samples, segments;
    const struct Slice *guide; // of the sampled slices in the same calls, the largest
    // The outermost first. On the call's own thread, only those inside the studied function.
    GPtrArray *functions;
    size_t traced; // how many of them, from the first, are known without samples
} Slice;

typedef struct {
    WaitGraph *graph;
    PathFinder *finder;
    const Function *function; // the studied one
    bool with_inlined;
} Slicer;

typedef struct {
    GPtrArray *all;             // of Slice
    GHashTable *ns_by_function; // a double: the time of the slices that have it
    uint64_t calls, samples;
    double ns;              // of the calls
    double paging_ns;       // the most of it that can have gone to pages from disk
    bool is_due_to_samples; // far more samples hit these calls than their time explains
} Slices;

// `spans` are of CallSpan, and in the order of time for each thread.
Slices *slices_of_paths(const Slicer *slicer, const GArray *spans);
// What the other threads did during the calls, whether or not it held them up. `state` is
// SEGMENT_RUNNING, or SEGMENT_BLOCKED for their sleeps and file I/O.
Slices *slices_of_neighbours(const Slicer *slicer, const GArray *spans, SegmentState state,
                             bool with_samples);
void slices_free(Slices *slices);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Slices, slices_free)
