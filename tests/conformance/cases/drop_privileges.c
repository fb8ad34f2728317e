// After root drops to an unprivileged user, the old thread, a new thread and a new process are all still counted.
// flags: -O2 -pthread
// trace: as_root in_old_thread in_new_thread in_new_process
// expect: as_root=100 in_old_thread=50000 in_new_thread=100 in_new_process=100
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static unsigned long value = 1;

TRACED void as_root(void)
{
    value = value * 31 + 1;
}
TRACED void in_old_thread(void)
{
    value = value * 37 + 2;
}
TRACED void in_new_thread(void)
{
    value = value * 41 + 3;
}
TRACED void in_new_process(void)
{
    value = value * 43 + 4;
}

static void repeat(void (*step)(void), int count)
{
    while (count--)
        step();
}

static void *worker(void *unused)
{
    repeat(in_new_thread, 100);
    return unused;
}

int main(void)
{
    pthread_t thread;
    int status;
    repeat(as_root, 100);
    // Without root nothing is dropped and the rest runs unchanged.
    int dropped = setgid(65534) == 0 && setuid(65534) == 0;
    repeat(in_old_thread, 50000);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        repeat(in_new_process, 100);
        exit(value % 100);
    }
    wait(&status);
    printf("dropped %d value %lx child %d\n", dropped, value, status);
}
