// Two traced functions tail-call each other 400000 times on a stack far too small for that many frames.
// flags: -O2 -pthread
// not-with: O0; it makes no tail calls, and overflows the stack untraced
// trace: ping pong
// expect: ping=200001 pong=200000
#include <pthread.h>
#include <stdio.h>

#define TRACED __attribute__((noipa))

unsigned long pong(unsigned long x, unsigned long hops);

TRACED unsigned long ping(unsigned long x, unsigned long hops)
{
    x = x * 1000003 + 1;
    return hops ? pong(x, hops - 1) : x;
}

TRACED unsigned long pong(unsigned long x, unsigned long hops)
{
    x = x * 1000033 + 2;
    return hops ? ping(x, hops - 1) : x;
}

static void *worker(void *hops)
{
    return (void *)ping(1, (unsigned long)hops);
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    void *value;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    pthread_create(&thread, &attributes, worker, (void *)400000);
    pthread_join(thread, &value);
    printf("value %lx\n", (unsigned long)value);
}
