// Uses signal 33 in all three ways at once: for samples, to halt threads, and for setuid.
#include <pthread.h>
#include <record.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 4, CYCLES = 12 };

static volatile bool is_over;

__attribute__((noinline)) static void spin(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

static void *keep_busy(void *unused)
{
    while (!is_over)
        spin();
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, keep_busy, NULL);
    RecordOptions options = record_options();
    options.configuration_text = "spin";
    options.folder = "record.data";
    options.variables = (const char *[]){"RECORD_SAMPLE=20000", NULL};
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        RecordError error;
        if (record_start(&options, &error) != 0)
            return fputs(error.message, stderr), 1;
        for (int i = 0; i < 50; i++)
            spin();
        if (setuid(getuid()) != 0 || record_stop() != 0)
            return 2;
    }
    is_over = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
