// A child made without the atfork handlers is counted, and overwrites none of its parent's calls.
// trace: in_parent in_child
// expect: in_parent=200 in_child=300
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

TRACED unsigned in_parent(unsigned x)
{
    return x * 31 + 7;
}
TRACED unsigned in_child(unsigned x)
{
    return x * 37 + 11;
}

int main(void)
{
    unsigned value = 1;
    int status;
    for (int i = 0; i < 100; i++)
        value = in_parent(value);
    if (_Fork() == 0) {
        for (int i = 0; i < 300; i++)
            value = in_child(value);
        _exit(value % 100);
    }
    wait(&status);
    for (int i = 0; i < 100; i++)
        value = in_parent(value + status);
    printf("value %x\n", value);
}
