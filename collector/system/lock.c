#include "collector/system/lock.h"

#include <linux/futex.h>

#include "collector/system/syscall.h"

enum { FREE, HELD, AWAITED };

bool lock_try(Lock *lock)
{
    return __sync_bool_compare_and_swap(&lock->state, FREE, HELD);
}

void lock_acquire(Lock *lock)
{
    if (lock_try(lock))
        return;
    while (__atomic_exchange_n(&lock->state, AWAITED, __ATOMIC_ACQUIRE) != FREE)
        sys_call(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, AWAITED);
}

void lock_release(Lock *lock)
{
    if (__atomic_exchange_n(&lock->state, FREE, __ATOMIC_RELEASE) == AWAITED)
        sys_call(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}
