// What each system call has to do with waiting.
#pragma once

#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>

// A descriptor is the first argument unless a comment says otherwise.
typedef enum {
    ROLE_NONE,
    ROLE_READ, // or accept
    ROLE_WRITE,
    ROLE_SPLICE, // from the first argument to that of splice_target
    ROLE_CONNECT,
    ROLE_SHUTDOWN,
    ROLE_FUTEX,
    ROLE_FUTEX_LIST,
    ROLE_POLL,
    ROLE_SELECT,
    ROLE_EPOLL,
    ROLE_IO_RING,
    ROLE_FILE,
    ROLE_PATH,    // the first argument
    ROLE_PATH_AT, // the second
    ROLE_DISK,    // with no one file
    ROLE_FLOCK,
    ROLE_FCNTL,
    ROLE_SEMAPHORE,
    ROLE_RECEIVE_MESSAGE,
    ROLE_SEND_MESSAGE,
    ROLE_SLEEP,
    ROLE_YIELD,
    ROLE_AWAIT_SIGNAL,
    ROLE_SEND_SIGNAL,
    ROLE_AWAIT_CHILD,
    ROLE_MEMORY, // may make some of it unreadable
    ROLE_OTHER,
    // These also change what we remember.
    ROLE_EPOLL_CONTROL,
    ROLE_CLOSE,
    ROLE_CLOSE_RANGE,
    ROLE_DUPLICATE, // onto the second argument
    ROLE_BIND,      // or listen
    ROLE_UNMAP,
} Role;

// Older headers lack these, which are the same on all CPUs.
enum {
    NUMBER_PIDFD_SEND_SIGNAL = 424,
    NUMBER_IO_URING_ENTER = 426,
    NUMBER_CLOSE_RANGE = 436,
    NUMBER_OPENAT2 = 437,
    NUMBER_EPOLL_PWAIT2 = 441,
    NUMBER_FUTEX_WAITV = 449,
    ROLE_NUMBERS = 512
};

extern const uint8_t roles[ROLE_NUMBERS] __attribute__((visibility("hidden")));

static inline Role role_of(int number)
{
    return (unsigned)number < ROLE_NUMBERS ? roles[number] : ROLE_NONE;
}

// vmsplice has one descriptor, for either direction.
static inline uint32_t splice_target(int number, const uint64_t *arguments)
{
    return arguments[number == SYS_splice ? 2 : number == SYS_tee];
}

typedef enum { FUTEX_WAITS, FUTEX_LOCKS, FUTEX_WAKES, FUTEX_UNLOCKS } FutexAction;

static inline FutexAction futex_action_of(uint64_t operation)
{
    enum { LOCK_PI_BY_ANY_CLOCK = 13 };
    switch ((int)operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
    case FUTEX_WAIT_REQUEUE_PI:
        return FUTEX_WAITS;
    case FUTEX_LOCK_PI:
    case LOCK_PI_BY_ANY_CLOCK:
        return FUTEX_LOCKS;
    case FUTEX_UNLOCK_PI:
        return FUTEX_UNLOCKS;
    default:
        return FUTEX_WAKES;
    }
}
