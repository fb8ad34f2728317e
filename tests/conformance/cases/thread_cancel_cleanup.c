// Cancelling a thread blocked under traced frames runs every cleanup handler, innermost first.
// flags: -O2 -pthread -fexceptions
// trace: hold_outer hold_inner cleanup warm_up
// expect: cleanup=60 warm_up=20
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static sem_t ready;
static unsigned long order;

TRACED void cleanup(void *tag)
{
    order = order * 10 + (unsigned long)tag;
}
TRACED void warm_up(void)
{
    order = 9;
}

TRACED void hold_inner(void)
{
    pthread_cleanup_push(cleanup, (void *)1);
    sem_post(&ready);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
}

TRACED void hold_outer(void)
{
    pthread_cleanup_push(cleanup, (void *)2);
    hold_inner();
    pthread_cleanup_pop(0);
}

static void *worker(void *unused)
{
    warm_up();
    pthread_cleanup_push(cleanup, (void *)3);
    hold_outer();
    pthread_cleanup_pop(0);
    return unused;
}

int main(void)
{
    int cancelled = 0, in_order = 0;
    sem_init(&ready, 0, 0);
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, worker, NULL);
        sem_wait(&ready);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        cancelled += result == PTHREAD_CANCELED;
        in_order += order == 9123;
    }
    printf("cancelled %d in order %d\n", cancelled, in_order);
}
