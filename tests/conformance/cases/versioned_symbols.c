// Both versions of a versioned symbol are traced under its bare name.
// arch: x86_64
// trace: sched_getaffinity
// expect: sched_getaffinity>=300
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>

int old_getaffinity(pid_t pid, cpu_set_t *set);
__asm__(".symver old_getaffinity, sched_getaffinity@GLIBC_2.3.3");

int main(void)
{
    cpu_set_t set;
    int failures = 0;
    for (int i = 0; i < 100; i++)
        failures += old_getaffinity(0, &set) + sched_getaffinity(0, sizeof set, &set) +
                    sched_getaffinity(0, sizeof set, &set);
    printf("failures %d\n", failures);
}
