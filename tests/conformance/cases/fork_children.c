// Forked children return through an inherited traced frame, and no earlier call is lost or recorded twice.
// trace: before_fork split in_child in_parent
// expect: before_fork=500 split>=5 in_child=1000 in_parent=5
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

TRACED unsigned before_fork(unsigned x)
{
    return x * 31 + 7;
}
TRACED unsigned in_child(unsigned x)
{
    return x * 37 + 11;
}
TRACED unsigned in_parent(unsigned x)
{
    return x * 41 + 13;
}
TRACED int split(void)
{
    return fork() == 0;
}

int main(void)
{
    unsigned value = 1;
    for (int child = 0; child < 5; child++) {
        int status;
        for (int i = 0; i < 100; i++)
            value = before_fork(value);
        if (split()) {
            for (int i = 0; i < 200; i++)
                value = in_child(value);
            exit(value % 100);
        }
        wait(&status);
        value = in_parent(value + status);
    }
    printf("value %x\n", value);
}
