// open returns the same descriptor numbers as in an untraced run, before and after traced calls.
// flags: -O2 -pthread
// trace: open_null advance
// expect: open_null=4 advance=100000
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

TRACED unsigned long advance(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}
TRACED void open_null(const char *when)
{
    printf("%s: %d\n", when, open("/dev/null", O_RDONLY));
}

static void *work_then_open(void *when)
{
    unsigned long value = 1;
    for (int i = 0; i < 50000; i++)
        value = advance(value);
    open_null(when);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    printf("at start: %d\n", open("/dev/null", O_RDONLY));
    open_null("first traced call");
    work_then_open("after many calls");
    close(STDIN_FILENO);
    pthread_create(&thread, NULL, work_then_open, "new thread, standard input closed");
    pthread_join(thread, NULL);
    open_null("after the thread");
}
