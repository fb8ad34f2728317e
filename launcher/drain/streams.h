// What the drain and the file sink keep of the processes and streams that sinks see (sink.h).
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/format/pool.h"
#include "launcher/drain/hook_names.h"
#include "launcher/drain/sink.h"

// The start of a call's line, as common/format/call_line.h takes it.
typedef struct {
    char *text;
    size_t length;
} LineHead;

typedef struct {
    DrainedProcess seen;
    uint64_t serial;
    unsigned open_streams;
    HookLists *hook_lists;
    HookNames *names; // of `names_number`; NULL until one is needed
    uint32_t names_number;
    LineHead *heads; // by function id
    uint32_t head_capacity;
} ProcessState;

typedef struct {
    DrainedStream seen;
    PoolLane *lane; // from which the present batch comes
    // The file sink's.
    GArray *introduction; // the words that began the stream
    bool is_introduced;   // they are complete
    uint64_t file_size;   // as the last write left it; 0 before the first
    uint64_t file_epoch;  // of a binary file, at that point
} StreamState;

static inline ProcessState *process_state(DrainedProcess *process)
{
    return (ProcessState *)process;
}

static inline StreamState *stream_state(DrainedStream *stream)
{
    return (StreamState *)stream;
}

// Each has one reference.
ProcessState *process_state_new(DrainedProcess description, uint64_t serial, HookLists *hook_lists);
void process_state_unref(ProcessState *process);
StreamState *stream_state_new(ProcessState *process, uint32_t tid);

LineHead process_make_head(ProcessState *process, uint32_t function);

static inline LineHead process_find_head(ProcessState *process, uint32_t function)
{
    return G_LIKELY(function < process->head_capacity && process->heads[function].text)
               ? process->heads[function]
               : process_make_head(process, function);
}
