// A million longjmps abandon traced frames without leaking memory or confusing the frame that survives.
// trace: dive survivor settle
// expect: survivor=2 settle=1001
#include <setjmp.h>
#include <stdio.h>

#define TRACED __attribute__((noipa))

static jmp_buf landing;
static unsigned long digest;

static long anonymous_kb(void)
{
    char line[256];
    long kb = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, "RssAnon: %ld", &kb);
    fclose(status);
    return kb;
}

TRACED void settle(int round)
{
    digest = digest * 31 + round;
}

TRACED void dive(int depth)
{
    digest += depth;
    if (depth > 0)
        dive(depth - 1);
    if (depth == 0)
        longjmp(landing, 1);
    digest = 0;
}

TRACED int survivor(int rounds)
{
    volatile int round;
    for (round = 0; round < rounds; round++) {
        if (!setjmp(landing))
            dive(1 + round % 3);
        if (round % 1000 == 0)
            settle(round);
    }
    return round;
}

int main(void)
{
    int jumps = survivor(1000);
    long before = anonymous_kb();
    jumps += survivor(1000000);
    long growth = anonymous_kb() - before;
    printf("jumps %d digest %lx memory %s\n", jumps, digest, growth < 16384 ? "bounded" : "leaked");
}
