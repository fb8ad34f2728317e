// A journal: the mapped file in which one process keeps what one source finds. It is right at every
// instant, so it survives SIGKILL and can be read while it grows. A fork or an exec begins a new
// one.
//
// It is a JournalHeader and then records, up to the end of the file or a record of size 0. Readers
// skip kinds that they do not know. Addresses are those of the running process: the ledger names
// the hook list, which says where each module was.
#pragma once

#include <stdint.h>

#define JOURNAL_MAGIC "LRJOURN"
enum { JOURNAL_VERSION = 1, JOURNAL_ALIGNMENT = 8, JOURNAL_STACK_DEPTH = 1024 };

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t ledger;   // the number of the process's ledger
    uint64_t interval; // ns between samples, mean bytes between heap samples, or the branch filter
    uint64_t lost;     // samples, allocations or edges for which there was no room
    uint64_t vdso_start;
    uint64_t vdso_end;
    // Under a ring: heap blocks that had ended by then may be folded, and branch samples up to then
    // are gone. 0 if none is.
    uint64_t dropped_ns;
    uint32_t earlier; // the collector's own
    uint32_t reserved;
} JournalHeader;

typedef enum {
    JOURNAL_UNUSED = 0,
    JOURNAL_STACK = 1,
    JOURNAL_SAMPLE = 2,
    JOURNAL_ALLOCATION = 3,
    JOURNAL_BRANCHES = 4,
    JOURNAL_EDGE = 5,
    JOURNAL_FOLDED = 6,
} JournalKind;

typedef struct {
    uint32_t kind; // a JournalKind, stored last
    uint32_t size; // of the whole record; a multiple of JOURNAL_ALIGNMENT
    uint64_t time_ns;
} JournalRecord;

// The stack's outer frames are missing: it was too deep, or could not be followed.
enum { STACK_IS_CUT = 1 };

// Innermost first. Each address lies inside an instruction: a return address is stored less 1.
typedef struct {
    JournalRecord record;
    uint32_t id; // counts from 1
    uint32_t flags;
    uint64_t addresses[];
} JournalStack;

enum {
    SAMPLE_BY_TICK = 1,      // a CPU timer took it, at one of the kernel's ticks
    SAMPLE_IN_KERNEL = 2,    // at the end of a system call
    SAMPLE_IN_COLLECTOR = 4, // in frames of the collector, which the stack leaves out
    // On aarch64, the bits from here up hold the number of that system call. Elsewhere they are 0.
    SAMPLE_NUMBER_SHIFT = 16,
};

typedef struct {
    JournalRecord record;
    uint32_t tid;
    uint32_t stack;
    uint32_t weight; // how many intervals it stands for
    uint32_t flags;
} JournalSample;

// A block of n bytes is sampled with the probability 1 - exp(-max(n, 1) / interval).
typedef struct {
    JournalRecord record;
    uint32_t tid;
    uint32_t stack;
    uint64_t size;
    uint64_t freed_ns; // 0 while it is in use
} JournalAllocation;

enum { FOLDED_FRACTION_BITS = 16 };

// What the blocks of one stack stand for that have given up their JournalAllocation. It has no
// time. In a journal with these, records are in no order, and may come before their stack.
typedef struct {
    JournalRecord record;
    uint32_t stack;
    uint32_t was_freed; // if not, their processes have ended
    uint64_t blocks;    // with FOLDED_FRACTION_BITS
    uint64_t bytes;
} JournalFolded;

enum { BRANCH_MISPREDICTED = 1, BRANCH_PREDICTED = 2 };

typedef struct {
    uint64_t from;
    uint64_t to;
    uint32_t cycles; // since the branch before it; 0 if not known
    uint32_t flags;
} JournalBranch;

// The last taken branches at one sample, the newest first.
typedef struct {
    JournalRecord record;
    uint32_t tid;
    uint32_t reserved;
    JournalBranch branches[];
} JournalBranches;

typedef enum {
    EDGE_CALL = 1,      // from inside the call instruction to the function's entry
    EDGE_TAIL_CALL = 2, // from the entry of one function to that of another
    EDGE_RETURN = 3,    // from the function's entry to inside the call instruction
} EdgeKind;

// An exact count, which goes on growing in place.
typedef struct {
    JournalRecord record;
    uint64_t from;
    uint64_t to;
    uint32_t kind; // an EdgeKind
    uint32_t reserved;
    uint64_t count;
} JournalEdge;

_Static_assert(sizeof(JournalHeader) == 64 && sizeof(JournalStack) == 24 &&
                   sizeof(JournalSample) == 32 && sizeof(JournalAllocation) == 40 &&
                   sizeof(JournalBranch) == 24 && sizeof(JournalBranches) == 24 &&
                   sizeof(JournalEdge) == 48 && sizeof(JournalFolded) == sizeof(JournalAllocation),
               "the layouts are stored");
