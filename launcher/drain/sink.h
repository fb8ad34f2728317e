// Where the drain (drain.h) puts what it takes out of the pool.
//
// The drain hands a *sink* each thread's records, whole and in order, in the binary format
// (common/format/binary.h). The *file sink* writes them to the recording's files, as text or
// binary. The flight recorder (launcher/keep/keeper.h) is the other.
//
// All callbacks run on the drain's one thread. Records are a private copy whose framing has been
// checked: there is no padding and no torn record, every payload lies within the batch, and a
// BINARY_CALL has its two times. Ids, times and text are whatever the program left in the pool.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/format/session.h"

// One process, from a fork or an exec to the next exec or its end. It has one ledger.
typedef struct DrainedProcess {
    uint32_t pid;
    uint32_t ledger;     // its number; 0 if there is none
    uint32_t hook_list;  // the number of the one that names its functions now
    RecordFormat format; // of its files: text or binary
    bool has_crashed;    // known at its end: it neither exited nor replaced its program
    void *sink_state;
} DrainedProcess;

// One thread's records. A thread that has ended its stream may begin another, as at exit.
typedef struct DrainedStream {
    DrainedProcess *process;
    uint32_t tid;
    void *sink_state;
} DrainedStream;

// A details line and its call are never in different batches.
typedef struct {
    const uint64_t *words;
    size_t count;
    uint64_t epoch; // of the short calls before the first BINARY_EPOCH in `words`
} RecordBatch;

// The callbacks for beginnings and ends may be NULL.
typedef struct Sink Sink;
struct Sink {
    void (*process_begin)(Sink *sink, DrainedProcess *process);
    void (*stream_begin)(Sink *sink, DrainedStream *stream);
    // A stream's first batch begins with BINARY_START and the lines that introduce the thread.
    void (*records)(Sink *sink, DrainedStream *stream, RecordBatch batch);
    // No more will come. The drain has let go of it when this returns: see drained_stream_ref.
    void (*stream_end)(Sink *sink, DrainedStream *stream);
    // After the end of its last stream.
    void (*process_end)(Sink *sink, DrainedProcess *process);
    // Ends each round, also an idle one, so at least 20 times a second. Every record that was
    // written before this time of the recording's clock has been handed over. A thread that is
    // preempted between reading the clock and writing can still bring an earlier time.
    void (*drained_until)(Sink *sink, uint64_t time_ns);
    // The last call, after all streams and processes have ended. The sink frees itself. Returns
    // false if calls are missing from the recording, and nothing there says so.
    bool (*finish)(Sink *sink);
    // Whether each batch is in its file when `records` returns.
    bool writes_at_once;
};

// For a sink that needs a stream after its end. A reference keeps the process too.
DrainedStream *drained_stream_ref(DrainedStream *stream);
void drained_stream_unref(DrainedStream *stream);

typedef struct {
    const char *name; // NULL if the hook list does not have it. It lasts until the next call.
    // The process's, or the inherited one that names it. So it is the same for a server's children.
    uint32_t hook_list;
} DrainedFunction;

DrainedFunction drained_function_find(DrainedProcess *process, uint32_t id);
