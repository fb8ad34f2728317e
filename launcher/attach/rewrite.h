// Makes the edits that the collector has prepared, with the process's threads halted by ptrace.
#pragma once

#include "common/format/attach.h"
#include "launcher/attach/target.h"

typedef struct {
    bool is_quiet; // no thread was in the collector
    int64_t pause_us;
} Rewrite;

// `agent_tid` is the collector's own thread, which waits meanwhile.
bool rewrite_run(const Target *target, pid_t agent_tid, const AttachEvent *event, Rewrite *rewrite,
                 GError **error);
