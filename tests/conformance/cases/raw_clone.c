// Children of the clone system call and of clone(), with and without their parent's memory, are counted apart.
// qemu: no
// trace: in_parent in_raw_child in_copy in_sharer
// expect: in_parent=400000 in_raw_child=1000 in_copy=1000 in_sharer=1000
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

typedef unsigned step(unsigned);

TRACED unsigned in_parent(unsigned x)
{
    return x * 1000003 + 7;
}
TRACED unsigned in_raw_child(unsigned x)
{
    return x * 1000033 + 9;
}
TRACED unsigned in_copy(unsigned x)
{
    return x * 1000037 + 11;
}
TRACED unsigned in_sharer(unsigned x)
{
    return x * 1000039 + 13;
}

static unsigned repeat(step *function, int count)
{
    unsigned value = 1;
    while (count--)
        value = function(value);
    return value;
}

static int child(void *function)
{
    return repeat((step *)function, 1000) % 100;
}

static void work_and_wait(void)
{
    int status;
    unsigned value = repeat(in_parent, 100000);
    wait(&status);
    printf("value %x status %x\n", value, status);
    fflush(stdout);
}

int main(void)
{
    static _Alignas(16) char stack[64 * 1024];
    repeat(in_parent, 100000);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
        _exit(child((void *)in_raw_child));
    work_and_wait();
    clone(child, stack + sizeof stack, SIGCHLD, (void *)in_copy);
    work_and_wait();
    clone(child, stack + sizeof stack, CLONE_VM | SIGCHLD, (void *)in_sharer);
    work_and_wait();
}
