// Six hundred live threads are counted under a limit of 64 descriptors, and the program can still open files.
// flags: -O2 -pthread
// trace: advance
// expect: advance=12000
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

#define TRACED __attribute__((noipa))

enum { THREADS = 600 };

static pthread_barrier_t meeting;

TRACED unsigned long advance(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}

static void *worker(void *seed)
{
    unsigned long value = (unsigned long)seed;
    for (int half = 0; half < 2; half++) {
        for (int i = 0; i < 10; i++)
            value = advance(value);
        pthread_barrier_wait(&meeting);
        pthread_barrier_wait(&meeting);
    }
    return (void *)value;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_attr_t attributes;
    unsigned long digest = 0;
    int opened = 0;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    pthread_barrier_init(&meeting, NULL, THREADS + 1);
    for (long i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], &attributes, worker, (void *)i))
            return 1;
    for (int half = 0; half < 2; half++) {
        pthread_barrier_wait(&meeting);
        for (int i = 0; i < 20; i++)
            opened += open("/dev/null", O_RDONLY) >= 0;
        pthread_barrier_wait(&meeting);
    }
    for (int i = 0; i < THREADS; i++) {
        void *value;
        pthread_join(threads[i], &value);
        digest = digest * 31 + (unsigned long)value;
    }
    printf("digest %lx opened %d of 40\n", digest, opened);
}
