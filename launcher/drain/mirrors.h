// Copies the mirrors (common/format/mirrors.h) to their files. It compares each with its file, so a
// file that was truncated gets its contents back. So do the hook lists and the configurations.
#pragma once

#include <stdbool.h>

#include "common/format/pool.h"
#include "launcher/drain/hook_names.h"
#include "launcher/drain/output.h"

typedef struct MirrorWriter MirrorWriter;

MirrorWriter *mirror_writer_new(Pool *pool, Output *output, HookLists *hook_lists);

// Copies all of them if that is due, and frees those of ended processes. Returns whether a process
// is waiting for that.
bool mirror_writer_run(MirrorWriter *writer);
// Copies the start of this ledger now, unless its file has that.
void mirror_writer_begin_ledger(MirrorWriter *writer, uint32_t number);
// Whether a process may have written to one since it was copied.
bool mirror_writer_is_in_use(const MirrorWriter *writer);
// Tells the processes that wait, once the recording is no longer held for their sake.
void mirror_writer_confirm(MirrorWriter *writer);

// Makes the last copies, and ends mirroring.
void mirror_writer_finish(MirrorWriter *writer);
