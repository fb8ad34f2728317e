// A backtrace from a timer's handler reaches main from every instruction of librecord.so, stubs included.
// flags: -O2 -rdynamic
// qemu: no
// trace: outer inner
// expect: outer>=1000 inner>=1000
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#define TRACED __attribute__((noipa))

enum { SAMPLES = 4000, DEPTH = 24 };

static void *stacks[SAMPLES][DEPTH];
static int depths[SAMPLES];
static volatile sig_atomic_t taken;

TRACED unsigned long inner(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}
TRACED unsigned long outer(unsigned long x)
{
    return inner(x) ^ x;
}

static void on_tick(int number)
{
    (void)number;
    if (taken < SAMPLES) {
        depths[taken] = backtrace(stacks[taken], DEPTH);
        taken++;
    }
}

// Gates, bodies and jumps placed in padding have no unwind data: a backtrace ends where it starts.
static int is_broken(void **stack, int depth)
{
    Dl_info info;
    for (int i = 0; i < depth; i++)
        if (dladdr(stack[i], &info) && info.dli_sname && !strcmp(info.dli_sname, "main"))
            return 0;
    return depth > 3 || (dladdr(stack[depth - 1], &info) && strstr(info.dli_fname, "librecord"));
}

int main(void)
{
    backtrace(stacks[0], DEPTH);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (unsigned long value = 1, calls = 0; taken < SAMPLES || calls < 1000; calls++)
        value = outer(value);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    int broken = 0;
    for (int i = 0; i < SAMPLES; i++)
        broken += is_broken(stacks[i], depths[i]);
    printf("broken %d\n", broken);
}
