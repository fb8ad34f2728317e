// A fast timer interrupts traced calls at arbitrary points and its handler makes traced calls of its own.
// trace: mix main_step tick_step
// expect: mix=304000 main_step=300000 tick_step=4000
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#define TRACED __attribute__((noipa))

enum { TICKS = 4000, STEPS = 300000 };

static volatile sig_atomic_t ticks;
static volatile unsigned long tick_digest;

TRACED unsigned long mix(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}
TRACED unsigned long main_step(unsigned long x)
{
    return mix(x) ^ (x >> 7);
}
TRACED unsigned long tick_step(unsigned long x)
{
    return mix(x) + (x >> 9);
}

static void on_tick(int number)
{
    if (ticks == TICKS)
        return;
    tick_digest = tick_step(tick_digest + number);
    if (++ticks == TICKS)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

int main(void)
{
    unsigned long digest = 1;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 25}, {0, 25}}, NULL);
    for (int i = 0; i < STEPS; i++)
        digest = main_step(digest);
    while (ticks < TICKS)
        continue;
    printf("main %lx handler %lx\n", digest, tick_digest);
}
