// Threads with PTHREAD_STACK_MIN stacks can start, use 6 KiB of stack themselves and make traced calls.
// flags: -O2 -pthread
// trace: advance
// expect: advance=200000
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#define TRACED __attribute__((noipa))

TRACED unsigned long advance(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}

static void *worker(void *seed)
{
    volatile unsigned char scratch[6 * 1024];
    unsigned long value = (unsigned long)seed;
    for (unsigned i = 0; i < sizeof scratch; i++)
        scratch[i] = i * 7;
    for (unsigned i = 0; i < 50000; i++)
        value = advance(value) + scratch[i % sizeof scratch];
    return (void *)value;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    for (long i = 0; i < 4; i++) {
        pthread_t thread;
        void *value = NULL;
        int error = pthread_create(&thread, &attributes, worker, (void *)i);
        if (!error)
            pthread_join(thread, &value);
        printf("error %d value %lx\n", error, (unsigned long)value);
    }
}
