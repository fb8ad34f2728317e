#include "collector/sources/tick_signal.h"

#include "collector/arch/context.h"
#include "collector/system/syscall.h"

static void (*our_handler)(const siginfo_t *, const ucontext_t *);
static void (*libc_handler)(int, siginfo_t *, void *);

static void on_signal(int number, siginfo_t *info, void *context)
{
    void (*handler)(int, siginfo_t *, void *) = __atomic_load_n(&libc_handler, __ATOMIC_ACQUIRE);
    if (info->si_code != SI_TKILL)
        our_handler(info, context);
    else if (handler)
        handler(number, info, context);
}

// Returns 1 if it was installed now, 0 if it was there, or -errno.
static long install(void)
{
    KernelAction found = {0};
    long result = sys_call(SYS_rt_sigaction, TICK_SIGNAL, NULL, &found, sizeof found.mask);
    if (result < 0 || found.handler == on_signal)
        return result;
    if ((uintptr_t)found.handler > (uintptr_t)SIG_IGN)
        __atomic_store_n(&libc_handler, found.handler, __ATOMIC_RELEASE);
    // The kernel kills a thread that causes one of these while it is blocked.
    uint64_t faults = 1UL << (SIGSEGV - 1) | 1UL << (SIGBUS - 1) | 1UL << (SIGSYS - 1);
    KernelAction ours = {on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK, .mask = ~faults};
    arch_set_signal_return(&ours);
    return sys_call(SYS_rt_sigaction, TICK_SIGNAL, &ours, NULL, sizeof ours.mask) ?: 1;
}

bool tick_signal_claim(void (*handler)(const siginfo_t *, const ucontext_t *))
{
    our_handler = handler;
    return install() >= 0;
}

bool tick_signal_reclaim(void)
{
    return install() > 0;
}
