// The drain: a thread of `record` that takes the traced threads' records out of the pool
// (common/format/pool.h) and writes the files, so that the program does not have to.
//
// The program can write anything into the pool, and may be another user's. So every value is read
// once and checked, and records are copied before they are looked at.
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "launcher/command/options.h"
#include "launcher/drain/sink.h"

typedef struct Drain Drain;

typedef struct {
    const LaunchOptions *options;
    // With -p: the process, whose IPC namespace the pool must be in, and its user.
    pid_t pid;
    uid_t user;
    Sink *(*make_sink)(const LaunchOptions *options); // NULL for the file sink
} DrainRequest;

// The folder must exist. Returns NULL if the options need no pool, and also, with `error` set, if
// there can be none. The collector then writes the files itself.
Drain *drain_start(const DrainRequest *request, GError **error);
// Takes `environment`, and returns it with the variables for the pool and the ring. `drain` may be
// NULL.
char **drain_export(const Drain *drain, char **environment);
// Writes all that is in the pool, sends the processes that go on back to their files, and frees
// `drain`, which may be NULL.
void drain_finish(Drain *drain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Drain, drain_finish)
