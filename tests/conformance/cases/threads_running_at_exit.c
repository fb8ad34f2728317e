// The program exits cleanly while threads are still making traced calls or are blocked inside one.
// flags: -O2 -pthread
// trace: counted endless block
// expect: counted=4000 endless>=2
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static sem_t ready;
static unsigned long results[4];

TRACED unsigned long counted(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}
TRACED unsigned long endless(unsigned long x)
{
    return x * 2862933555777941757UL + 3;
}

TRACED void block(void)
{
    sem_post(&ready);
    for (;;)
        pause();
}

static void *worker(void *argument)
{
    unsigned long index = (unsigned long)argument, value = index;
    for (int i = 0; i < 1000; i++)
        value = counted(value);
    results[index] = value;
    if (index % 2)
        block();
    value = endless(value);
    sem_post(&ready);
    for (;;)
        value = endless(value);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    sem_init(&ready, 0, 0);
    for (long i = 0; i < 4; i++)
        pthread_create(&thread, NULL, worker, (void *)i);
    for (int i = 0; i < 4; i++)
        sem_wait(&ready);
    printf("%lx %lx %lx %lx\n", results[0], results[1], results[2], results[3]);
}
