// The `session` file, which every process of a recording maps: one clock, one disk budget, and the
// numbers for new files. A process may die at any point, so nothing in it is locked. Under
// `record`, the processes map its mirror (mirror.h).
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collector/output/leases.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/lifecycle.h"
#include "common/base/problem.h"
#include "common/format/disk_budget.h"
#include "common/format/pool.h"

typedef enum { MARK_FOUND, MARK_TOLD, MARK_KINDS } Mark;
enum { SESSION_MARKS = 1024, SESSION_EXECS = 128, SESSION_HOOK_LISTS = 256 };
enum { SESSION_THROTTLED = 3072 };

// Where the next program of a process is to confirm its exec (process/exec.h).
typedef struct {
    uint32_t pid; // 0 if this is free
    uint32_t ledger;
    uint32_t offset;
} AwaitedExec;

// The start of a hook list, which another process can use in place of writing the same.
typedef struct {
    uint64_t place; // its number and, in the low half, its size; 0 if this is free
    uint64_t check; // the place XOR the digest, so that a half-written entry matches nothing
} KnownHookList;

typedef struct {
    SessionHeader header;
    SessionState state;
    SessionWriters writers;
    uint64_t size; // of this struct, to tell apart collectors that lay it out differently
    char token[24];
    uint64_t spent_on_ledgers; // and on hook lists; under a ring, on all files
    uint64_t overflow_size;
    uint32_t first_pid;
    PoolAddress pool;
    uint32_t waiters_segment; // its System V id plus 1 (sources/waits/waiters.h)
    SharedClock clock;
    uint32_t marks[MARK_KINDS][SESSION_MARKS];
    AwaitedExec execs[SESSION_EXECS];
    KnownHookList hook_lists[SESSION_HOOK_LISTS];
    Lease leases[LEASE_COUNT];
    uint64_t throttled[SESSION_THROTTLED]; // see modules/shared_throttles.h
    uint64_t place;                        // a SessionPlace
} Session;

_Static_assert(sizeof(Session) <= sizeof((Mirrors *)0)->session, "it has a mirror");

extern Session *session __attribute__((visibility("hidden")));

// The same, for a change that others must see. A mirror (mirror.h) may just have been given up.
Session *session_to_change(void);

// Joins the recording in the settings' folder if it is being written or is an ancestor's.
// Otherwise sets that one aside and begins a new one.
// With no folder, it is in this process's memory alone.
bool session_start(Problem *problem);
// Lets go of the folder and of the file's lock at the finish. `session` can still be used then, but
// reaches nobody.
extern const Component session_component;

uint32_t session_new_file_number(void);
// For a file that has got its first bytes. Readers then miss it if it is removed.
void session_count_file(CountedFiles kind);
// For such a file that was removed on purpose. Its room goes back to the disk budget.
void session_forget_file(CountedFiles kind, uint64_t size);

// Whether ledgers and hook lists take so much room that those of ended processes and threads should
// be used again, though these then no longer show apart.
bool session_is_crowded(void);

// Takes bytes from the disk budget, if it has that many.
bool session_spend(Spending purpose, uint64_t bytes);
void session_refund(uint64_t bytes);
// Appends zeros to this process's ledger or a journal, within the budget. Returns the address of
// their mapping, or -errno.
long session_extend_file(Spending purpose, int descriptor, uint64_t old_size, size_t added);

// Tells the user that something could not be written, unless a process of this recording has
// already. EDQUOT stands for the budget too.
void session_report_fault(int error);
// For a call that could not be counted under its function.
void session_count_lost_call(void);

// Changes the number of lanes and mirrors whose files may lag behind.
void session_count_pooled(int change);

// Tells this process's PID namespace from the others. It is 0 in a recording with no folder.
uint32_t session_pid_namespace(void);

// Whether this is the process that began the recording, perhaps after an exec.
bool session_is_ours(void);

// A set of names that all processes share, so that a thing is said once. It forgets nothing, but
// once it is full it takes every name for a member.
// Returns whether the name was marked already.
bool session_mark(Mark mark, const char *name);
