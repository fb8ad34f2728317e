// Children that are forked while other threads are inside the collector neither hang nor lose calls.
// flags: -O2 -pthread
// trace: in_thread in_child
// expect: in_child=5000 in_thread>=1
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static atomic_bool is_done;

TRACED void *in_thread(void *x)
{
    return (char *)x + 1;
}
TRACED unsigned in_child(unsigned x)
{
    return x * 1000003 + 7;
}

// A new thread's first call takes every slow path.
static void *start_threads(void *unused)
{
    do {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
    } while (!is_done);
    return unused;
}

int main(void)
{
    pthread_t starter;
    pthread_create(&starter, NULL, start_threads, NULL);
    unsigned digest = 0;
    for (unsigned round = 0; round < 50; round++) {
        if (fork() == 0) {
            for (int i = 0; i < 100; i++)
                round = in_child(round);
            _exit(round % 100);
        }
        int status;
        wait(&status);
        digest = digest * 31 + status;
    }
    is_done = 1;
    pthread_join(starter, NULL);
    printf("digest %x\n", digest);
}
