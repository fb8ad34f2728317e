// heartbeat SLEEPERS: spins beside that many sleeping threads. For each line of stdin, prints the
// longest time in ms for which it has not run since the last.
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) double beat(void);

double beat(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void *sleep_for_good(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        pthread_create(&(pthread_t){0}, NULL, sleep_for_good, NULL);
    while (1) {
        double longest = 0, last = beat();
        while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0) {
            double now = beat();
            longest = now - last > longest ? now - last : longest;
            last = now;
        }
        if (read(STDIN_FILENO, &(char){0}, 1) != 1)
            return 0;
        printf("%f\n", longest);
        fflush(stdout);
    }
}
