// A fast timer's handler, on an alternate stack, makes traced calls and jumps out of wherever it interrupted.
// trace: busy in_handler afterwards
// expect: in_handler=3000 afterwards=100000 busy>=1
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#define TRACED __attribute__((noipa))

enum { JUMPS = 3000 };

static sigjmp_buf landing;
static volatile sig_atomic_t jumps;
static volatile unsigned long sink, digest;

TRACED unsigned long busy(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}
TRACED unsigned long in_handler(unsigned long x)
{
    return x * 2862933555777941757UL + 3;
}
TRACED unsigned long afterwards(unsigned long x)
{
    return x * 1000003 + 7;
}

static void on_tick(int number)
{
    digest = in_handler(digest + number);
    jumps++;
    siglongjmp(landing, 1);
}

int main(void)
{
    static char stack[64 * 1024];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_ONSTACK}, NULL);
    sink = busy(sink);
    sigsetjmp(landing, 1);
    if (jumps < JUMPS) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 10 + jumps % 13}}, NULL);
        for (;;)
            sink = busy(sink);
    }
    for (int i = 0; i < 100000; i++)
        digest = afterwards(digest);
    printf("digest %lx\n", digest);
}
