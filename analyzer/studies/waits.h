// The waits of all threads, each joined to the wake-up that ended it. Unlike calls they are held in
// memory, since any thread may lead to any other; their threshold keeps them few.
#pragma once

#include "analyzer/model/events.h"
#include "analyzer/model/wait_stacks.h"
#include "common/format/waits.h"

typedef struct {
    const Thread *thread;
    uint64_t start_ns, end_ns; // of its system call
    const Stack *stack;        // NULL if only the thread is known, as when it was killed
    // Private.
    uint64_t last_end_so_far_ns;
    uint32_t peer, unclaimed;
} Wake;

// Something that threads wait for, in whichever process.
typedef struct {
    const Run *run;
    WaitObject id;
    GArray *wakes; // of Wake, by start
    // Private.
    GPtrArray *waits;
    const char *name;
} Resource;

typedef struct {
    const Thread *thread;
    // It is blocked until `ready_ns`, and on the run queue from then on.
    uint64_t start_ns, ready_ns, end_ns;
    uint64_t running_ns; // on the CPU inside the system call, at least
    Waited kind;
    uint16_t flags;    // of WAIT_*
    bool is_placed;    // only its length was measured; its place in the RunRecord is an estimate
    bool is_throttled; // a CPU quota explains most of its time on the run queue
    bool is_for_pages; // it is placed, and the thread had page faults that needed a disk
    bool is_idle;      // false until waits_find_idle has run
    uint32_t cpu;      // whose run queue it was on, plus 1; 0 if not known
    const Resource *resource; // NULL if it has no object
    const Stack *stack;       // NULL if `is_placed`
    const Wake *wake;         // NULL if nobody is known to have ended it
    // Private.
    uint32_t peer;
    uint64_t address;
    const char *name;
} Wait;

typedef struct {
    const Thread *thread;
    GArray *waits;      // of Wait, in order; they do not overlap
    GArray *stretches;  // of RunRecord, in order
    uint64_t first_ns;  // nothing is known of the thread before this
    uint64_t queued_ns; // all its time on the run queue, also in pieces too short to be waits
    const Stack *stack; // the deepest of its waits and wakes; may be NULL
} ThreadWaits;

typedef struct {
    Recording *recording;
    GPtrArray *threads; // of ThreadWaits, by process and id; none if no waits were recorded
    WaitStacks *stacks;
    bool has_killed_waits; // some were open when their process was killed
    // Private.
    GHashTable *by_thread, *resources, *turns, *variables;
    GPtrArray *implied_wakes;
    GStringChunk *names;
    bool knows_idle;
} WaitGraph;

// Reads all threads, whatever is selected. Views use analysis_waits.
WaitGraph *wait_graph_read(Recording *recording, GError **error);
void wait_graph_free(WaitGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WaitGraph, wait_graph_free)

// NULL if the thread has no such records.
const ThreadWaits *wait_graph_thread(const WaitGraph *graph, const Thread *thread);
// The index of the first wait that ends after this time, or their number.
size_t thread_waits_find(const ThreadWaits *waits, uint64_t time_ns);
// The number of the resource's wakes that start at or before this time.
size_t resource_count_wakes(const Resource *resource, uint64_t time_ns);

// As people know it: "index_lock", "/data/journal.log", "a lock used by get and flush", "a CPU".
// It reads well after "waited for". Equal names are one pointer, which lasts as long as the graph.
const char *wait_object_name(WaitGraph *graph, const Wait *wait);
// The program's own function in which the thread waited, and that in which the other let go.
// NULL if not known.
const Function *wait_function(WaitGraph *graph, const Wait *wait);
const Function *wake_function(WaitGraph *graph, const Wake *wake);
// "thread maintain (12)", by its name or else its start routine. If `seen_from`, which may be NULL,
// is of another process, it names the process too. Free with g_free.
char *wait_graph_name_thread(WaitGraph *graph, const Thread *thread, const Thread *seen_from);

static inline Wait *thread_wait_at(const ThreadWaits *thread, size_t index)
{
    return &g_array_index(thread->waits, Wait, index);
}

// Whether the thread stayed blocked for long after this wake had sent its data. A socket may hold
// data back, as by Nagle's algorithm, and a reader may ask for more than one write gives.
bool wait_outlasts_wake(const Wait *wait, const Wake *wake);

static inline uint64_t wait_duration_ns(const Wait *wait)
{
    return wait->end_ns - wait->start_ns;
}
