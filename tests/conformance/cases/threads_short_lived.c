// Five thousand short-lived threads are all counted and leave no mappings behind.
// flags: -O2 -pthread
// trace: thread_main advance
// expect: thread_main=5000 advance=15000
#include <pthread.h>
#include <stdio.h>

#define TRACED __attribute__((noipa))

enum { BATCH = 10, BATCHES = 500 };

TRACED unsigned long advance(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}
TRACED void *thread_main(void *seed)
{
    return (void *)~advance(advance(advance((unsigned long)seed)));
}

static int count_mappings(void)
{
    int lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = fgetc(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

int main(void)
{
    unsigned long digest = 0;
    int before = count_mappings();
    for (long batch = 0; batch < BATCHES; batch++) {
        pthread_t threads[BATCH];
        for (long i = 0; i < BATCH; i++)
            if (pthread_create(&threads[i], NULL, thread_main, (void *)(batch * BATCH + i)))
                return 1;
        for (int i = 0; i < BATCH; i++) {
            void *value;
            pthread_join(threads[i], &value);
            digest = digest * 31 + (unsigned long)value;
        }
    }
    printf("digest %lx mappings %s\n", digest,
           count_mappings() - before < 1000 ? "bounded" : "leaked");
}
