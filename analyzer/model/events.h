// What threads did, whichever source recorded it. An event is something that one thread did at one
// time, and a cursor yields events in the order of their ends:
//
//     g_autoptr(EventCursor) cursor = event_cursor_new(recording, EVENT_CALL | EVENT_SAMPLE);
//     event_cursor_seek(cursor, thread, from_ns, to_ns);
//     for (const Event *event; (event = event_cursor_next(cursor));)
//         ...
//     return event_cursor_check(cursor, error);
//
// Events stay on disk. The first seek that needs a file reads it once, and notes the times that
// each block of it covers. After that a seek reads only the blocks that reach into its time, and
// none if it is close to the one before. A cursor holds about one block for each file that it
// merges.
//
// Calls come here one by one. For their nesting and self time, use walk.h.
#pragma once

#include "analyzer/model/selection.h"
#include "analyzer/model/stack.h"

// What the collector can record. Waits lie among the calls; the others have files of their own.
typedef enum {
    SOURCE_CALLS,
    SOURCE_SAMPLES,
    SOURCE_HEAP,
    SOURCE_BRANCHES,
    SOURCE_WAITS,
    SOURCE_COUNT
} Source;

typedef enum {
    EVENT_CALL = 1 << 0,
    EVENT_SAMPLE = 1 << 1,     // of the stack, while the thread was on the CPU
    EVENT_ALLOCATION = 1 << 2, // of a sampled heap block
    EVENT_BRANCHES = 1 << 3,   // the last ones taken, as the hardware sampled them
    // An exact count for a whole process. It stands under the main thread, at its first use.
    EVENT_EDGE = 1 << 4,
    // A wait that never ended may have been written by another thread. Only a cursor over all
    // threads finds those.
    EVENT_WAIT = 1 << 5,
    EVENT_WAKE = 1 << 6, // a system call that may have ended another thread's wait
    EVENT_RUN = 1 << 7,  // a stretch of time, with what the kernel counted in it
} EventKind;

typedef struct {
    const Place *from, *to;
    uint32_t cycles; // since the branch before it; 0 if not known
    uint32_t flags;  // of BRANCH_*
} TakenBranch;

typedef struct {
    const Thread *thread;
    uint64_t start_ns, end_ns; // equal for an instant
    EventKind kind;
    const Stack *stack; // NULL if its kind has none
    // What it is about, by kind.
    union {
        struct {
            const Function *function;
            Span values, details; // as in a Call
        } call;
        struct {
            uint64_t cpu_ns; // that it stands for
            uint32_t flags;  // of SAMPLE_*
        } sample;
        struct {
            double blocks, bytes; // that it stands for
            uint64_t freed_ns;    // 0 while it is in use
            bool is_folded; // a stack's sums of old blocks, under thread 0 and with no true times
        } allocation;
        struct {
            const TakenBranch *taken; // the newest first
            size_t count;
        } branches;
        struct {
            const Place *from, *to;
            EdgeKind kind;
            uint64_t count;
        } edge;
        const WaitRecord *wait; // also of a wake
        const RunRecord *run;
    } object;
} Event;

typedef struct EventCursor EventCursor;

// `kinds` is a set of EventKind. The recording must outlive the cursor, and have a symbolizer.
EventCursor *event_cursor_new(Recording *recording, unsigned kinds);
void event_cursor_free(EventCursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventCursor, event_cursor_free)

// Goes to the thread's events that end at or after `from_ns` and start at or before `to_ns`.
void event_cursor_seek(EventCursor *cursor, const Thread *thread, uint64_t from_ns, uint64_t to_ns);
// Goes to the events that reach into the selection's time: those of `thread`, or if that is NULL,
// of all the selected threads. The selection must last while they are read.
void event_cursor_select(EventCursor *cursor, const Selection *selection, const Thread *thread);
// NULL at the end, and after an error. The event lasts until the cursor is used again. Its thread,
// stack, places and function last as long as the recording.
const Event *event_cursor_next(EventCursor *cursor);
// Fails if any file could not be read since the cursor was made.
bool event_cursor_check(const EventCursor *cursor, GError **error);
