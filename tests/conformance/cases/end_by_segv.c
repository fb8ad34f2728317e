// Calls that finished before a crash are recorded, and the program finds SIGSEGV at its default action.
// trace: advance store
// expect: advance=1234
// status: 139
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#define TRACED __attribute__((noipa))

TRACED unsigned long advance(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}
TRACED void store(unsigned long *target, unsigned long value)
{
    *target = value * 1000003;
}

int main(void)
{
    unsigned long value = 1;
    struct sigaction current;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int i = 0; i < 1234; i++)
        value = advance(value);
    sigaction(SIGSEGV, NULL, &current);
    printf("value %lx default action %d\n", value, current.sa_handler == SIG_DFL);
    fflush(stdout);
    store(NULL, value);
}
