// What RECORD_WAITS adds to a thread's record file: its waits, the wake-ups that it gave, and how
// it was scheduled. Each is a BINARY_WAITS record or a LINE_WAITS line, written when it ends.
//
// To find who ended a wait, take the wakes with the same WaitObject, of any thread of any process,
// that overlap the wait. The collector has already turned a socket into its peer and a poll into
// the descriptor that became ready, so objects only need to be compared. A wake is a whole system
// call, and the waiter often runs before that returns: it may end after the wait. Of several, the
// last to start ended a wait for a futex or semaphore, whose wakes may be meant for other waiters,
// and the first ended any other.
//
// A wake is recorded only if somebody has waited for its object for a quarter of the threshold. So
// a wait has none if the waker is not recorded, or if nearly all of it was on the run queue.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The value in the head of a binary record. Every payload begins with its start and its end in ns.
typedef enum {
    WAITS_WAIT = 1,  // a WaitRecord
    WAITS_WAKE = 2,  // a WaitRecord
    WAITS_RUN = 3,   // a RunRecord
    WAITS_BEGIN = 4, // a BeginRecord
    // A WaitRecord for a stack sample, which a flight recorder needs in the thread's stream.
    // `running_ns` is the sampling period, `count` the weight, `peer` the flags of a JournalSample,
    // and the object's `scope` and `id` are where the vDSO starts and ends.
    WAITS_SAMPLE = 5,
    WAITS_LAST_TYPE = WAITS_SAMPLE,
} WaitsType;

// The comments give `scope` and `id`. Those not named are 0.
typedef enum {
    OBJECT_NONE = 0,         // a sleep, or a poll that timed out
    OBJECT_FUTEX = 1,        // pid, address
    OBJECT_SHARED_FUTEX = 2, // a hash of the mapped file's device and inode, offset in it
    OBJECT_THREAD = 3,       // id: the tid of a thread whose end is awaited
    OBJECT_PROCESS = 4,      // id: the pid of a process whose end is awaited
    OBJECT_SIGNAL = 5,       // id: the pid that gets it. Also for a signalfd, and for EINTR.
    OBJECT_PIPE = 6,         // device, inode
    OBJECT_SOCKET = 7,       // family, a number for the waiter's end of the connection
    OBJECT_EVENTFD = 8,      // id: the kernel's
    OBJECT_TIMER = 9,        // a timerfd: pid, descriptor
    OBJECT_FILE = 10,        // device, inode. Also a terminal or another device.
    OBJECT_FILE_LOCK = 11,   // device, inode
    OBJECT_SEMAPHORE = 12,   // System V: the set's id, the number in it
    OBJECT_QUEUE = 13,       // System V messages: scope is the queue's id
    OBJECT_IO_RING = 14,     // io_uring: pid, descriptor
    OBJECT_OTHER = 15,       // any other descriptor: pid, descriptor
    OBJECT_TYPES
} WaitObjectType;

typedef struct {
    uint64_t scope;
    uint64_t id;
    uint32_t type;     // a WaitObjectType
    uint32_t for_room; // 1 if the wait is for room in a full buffer, which a read gives
} WaitObject;

static inline WaitObject wait_object(WaitObjectType type, uint64_t scope, uint64_t id)
{
    return (WaitObject){.scope = scope, .id = id, .type = type};
}

// What the system call tells. Whether a futex is a lock or a condition shows only in the stack.
typedef enum {
    WAIT_OTHER = 0,
    WAIT_FUTEX = 1,
    WAIT_LOCK = 2, // a file lock, a System V semaphore, or a futex with priority inheritance
    WAIT_PIPE = 3,
    WAIT_SOCKET = 4,
    WAIT_POLL = 5, // poll, select, epoll or io_uring
    WAIT_FILE = 6,
    WAIT_CHILD = 7, // for a process to end; a join is a futex with an OBJECT_THREAD
    WAIT_SLEEP = 8,
    WAIT_CPU = 9, // the call did not block, but was preempted, or was sched_yield
    WAIT_KINDS
} WaitKind;

enum {
    WAIT_STACK_IS_CUT = 1,
    WAIT_TIMED_OUT = 2,     // or slept to its end: nobody woke it
    WAIT_INTERRUPTED = 4,   // by a signal handler
    WAIT_BEGAN_EARLIER = 8, // before the recording; `start_ns` is when it was first seen
    WAIT_IS_OPEN = 16,      // it still went on at `end_ns`, when the recording or process ended
    WAIT_QUEUED_KNOWN = 32, // else its time on the run queue is in that of the next RunRecord
    WAIT_IS_VAGUE = 64,     // other sockets of the same processes may have the same object
    WAIT_POLLS_ONE = 128,   // a poll or ppoll that was given a single descriptor
};

enum { WAIT_MOST_FRAMES = 256, WAIT_LONGEST_NAME = 255 };

// `depth` addresses follow, as in a JournalStack. Then comes the object's name, such as a path or
// a peer's address: `name_length` arbitrary bytes, and NUL bytes to fill the last word. A wake has
// no name, and neither has a private futex, whose symbol is found by its `address`.
typedef struct {
    uint64_t start_ns;
    uint64_t end_ns;
    WaitObject object;
    uint64_t address;    // of a futex, in this process
    uint64_t queued_ns;  // the last part of the wait, in which the thread was ready to run
    uint64_t running_ns; // on the CPU inside the call, at least
    uint32_t tid;        // 0 for the file's thread. Calls still open are written by another.
    uint32_t peer;       // the tid that a signal was for, or that held a lock, if known
    uint32_t count;      // wake: how many it woke, or the signal. Poll: descriptors ready.
    uint32_t cpu;        // where the thread ran at the end, plus 1; 0 if not known
    uint16_t kind;       // a WaitKind
    uint16_t flags;
    uint16_t depth;
    uint16_t name_length;
} WaitRecord;

// A thread that is woken on a machine with time to spare gets a CPU within this.
enum { WAITS_PROMPT_WAKE_UP_NS = 50000 };

// What the kernel counted for the thread in a stretch of time. A thread's stretches follow each
// other without a gap, and include its waits. Once one is 1 ms old, it ends with a wait, or at the
// next system call, timer tick on the CPU, or return of a slow traced call. Some usual waits do not
// count toward that age. So it holds only a few ms of running, and places a longer preemption well.
typedef struct {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t running_ns;
    uint64_t queued_ns;    // on the run queue, less the `queued_ns` of the waits in the stretch
    uint64_t throttled_ns; // how much of both a cgroup's CPU quota can explain
    uint32_t minor_faults;
    uint32_t major_faults;
    uint32_t blocks;      // voluntary context switches
    uint32_t preemptions; // involuntary ones. With none, `queued_ns` followed wake-ups.
    uint32_t first_cpu;   // plus 1, at the start; 0 if not known
    uint32_t cpu;         // the same at the end
} RunRecord;

// What a process cannot watch.
enum {
    WAITS_LACK_RUN_QUEUE = 1,    // there is no schedstat: `queued_ns` is estimated from CPU time
    WAITS_LACK_SHARED_TABLE = 2, // wakes of other processes' waits are missing
    WAITS_LACK_UNIX_PEERS = 4,   // Unix sockets are WAIT_IS_VAGUE
    WAITS_LACK_IO_RING = 8,      // it uses io_uring, whose requests wait and wake unseen
};

// Says that the process records waits. It comes again when more is known; the last one holds.
typedef struct {
    uint64_t start_ns;
    uint64_t end_ns; // the same
    uint64_t threshold_ns;
    uint64_t vdso_start;
    uint64_t vdso_end;
    uint32_t lacks;
    uint32_t unwatched; // system call instructions that could not be probed
} BeginRecord;

_Static_assert(sizeof(WaitRecord) == 88 && sizeof(RunRecord) == 64 && sizeof(BeginRecord) == 48,
               "the layouts are stored");

enum {
    WAITS_MOST_WORDS = sizeof(WaitRecord) / 8 + WAIT_MOST_FRAMES + (WAIT_LONGEST_NAME + 7) / 8,
    WAITS_LONGEST_LINE = 512 + 17 * WAIT_MOST_FRAMES + 4 * WAIT_LONGEST_NAME,
};

static inline const uint64_t *wait_stack(const WaitRecord *wait)
{
    return (const uint64_t *)(wait + 1);
}

static inline const char *wait_name(const WaitRecord *wait)
{
    return (const char *)(wait_stack(wait) + wait->depth);
}

static inline size_t wait_words(const WaitRecord *wait)
{
    return sizeof *wait / 8 + wait->depth + (wait->name_length + 7U) / 8;
}

// Whether `words` words are a whole payload of a type that is known.
bool waits_is_valid(uint32_t type, const uint64_t *payload, size_t words);

// Writes a valid payload as a line, from its type on, without a newline. Returns its length.
size_t waits_to_line(char line[WAITS_LONGEST_LINE], WaitsType type, const uint64_t *payload);

// The reverse. Returns the number of words, or 0 if the line is damaged. A line of a type that is
// not known gives only its times, and the type 0.
size_t waits_from_line(const char *line, size_t length, WaitsType *type,
                       uint64_t payload[WAITS_MOST_WORDS]);
