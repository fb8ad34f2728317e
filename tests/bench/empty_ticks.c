// A library that has a perf clock interrupt the program at 999 Hz, and does nothing about it.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void ignore(int number)
{
    (void)number;
}

__attribute__((constructor)) static void start(void)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = 1000000000 / 999,
                                         .exclude_kernel = 1};
    signal(SIGIO, ignore);
    int clock = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    if (fcntl(clock, F_SETOWN, getpid()) != 0 || fcntl(clock, F_SETFL, O_ASYNC) != 0)
        abort();
}
