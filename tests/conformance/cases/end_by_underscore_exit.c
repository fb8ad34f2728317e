// Calls that finished before _exit are recorded although no exit handler runs.
// trace: advance leave
// expect: advance=1234
// status: 7
#include <stdio.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

TRACED unsigned long advance(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}
TRACED void leave(int status)
{
    _exit(status);
}

int main(void)
{
    unsigned long value = 1;
    for (int i = 0; i < 1234; i++)
        value = advance(value);
    printf("value %lx\n", value);
    fflush(stdout);
    printf("this stays in the buffer\n");
    leave(7);
}
