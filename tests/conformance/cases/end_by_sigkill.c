// Calls that finished before SIGKILL are recorded, including those of a thread that is still alive.
// flags: -O2 -pthread
// trace: advance
// expect: advance=2468
// status: 137
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static sem_t done;
static unsigned long value = 1;

TRACED unsigned long advance(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}

static void *worker(void *unused)
{
    for (int i = 0; i < 1234; i++)
        value = advance(value);
    sem_post(&done);
    pause();
    return unused;
}

int main(void)
{
    pthread_t thread;
    sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, worker, NULL);
    sem_wait(&done);
    for (int i = 0; i < 1234; i++)
        value = advance(value);
    printf("value %lx\n", value);
    fflush(stdout);
    kill(getpid(), SIGKILL);
}
