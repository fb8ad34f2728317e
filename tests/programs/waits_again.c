// Makes the same calls again and again, of which the collector remembers much.
//
// "stacks": sleeps at one instruction and with one stack pointer, but under different callers.
// "sleeps": 20 alike, and then a longer one.
// "last-post", "last-write": a thread wakes the main one, which ends the process at once.
// "lists": polls a list, takes its memory away, and polls it again.
#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile int sink;

APART static void nap(void)
{
    usleep(200);
    sink++;
}

APART static void by_north(void)
{
    nap();
    sink++;
}

APART static void by_south(void)
{
    nap();
    sink += 2;
}

// These leave no frame, but their calls go on.
APART static void jumps_east(void)
{
    sink++;
    nap();
}

APART static void jumps_west(void)
{
    sink += 2;
    nap();
}

APART static void jumps_on(void (*next)(void))
{
    sink++;
    next();
}

// With sizes that add up to the same, only the frame pointers tell where the frames are.
APART static void with_room(int size, int rest, void (*next)(void))
{
    *(volatile char *)alloca(size) = 0;
    if (rest)
        with_room(rest, 0, next);
    else
        next();
    sink++;
}

static void in_handler(int number)
{
    by_north();
    sink += number;
}

static void stacks(void)
{
    static void (*const volatile ways[])(void) = {by_north, by_south, jumps_east, jumps_west};
    signal(SIGUSR1, in_handler);
    for (int round = 0; round < 3; round++) {
        for (volatile int i = 0; i < 4; i++)
            ways[i]();
        for (volatile int i = 2; i < 4; i++)
            jumps_on(ways[i]);
        for (volatile int i = 0; i < 4; i++)
            with_room(i % 2 ? 1024 : 64, i % 2 ? 64 : 1024, ways[i / 2]);
        raise(SIGUSR1);
    }
}

static void sleeps(void)
{
    for (int i = 0; i < 20; i++)
        usleep(1000);
    usleep(150000);
}

static void poll_both_ways(char *page)
{
    struct timespec brief = {0, 1};
    long polled = syscall(SYS_ppoll, page, 1, &brief, NULL, 0);
    printf(" %s", polled < 0 && errno == EFAULT ? "fault" : "ok");
    long selected = syscall(SYS_pselect6, 8, page + 64, NULL, NULL, &brief, NULL);
    printf(" %s", selected < 0 && errno == EFAULT ? "fault" : "ok");
}

static void lists(void)
{
    size_t size = getpagesize();
    for (int way = 0; way < 3; way++) {
        char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        poll_both_ways(page);
        if (way == 0)
            munmap(page, size);
        else if (way == 1)
            mprotect(page, size, PROT_NONE);
        else
            (void)mmap(page, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        poll_both_ways(page);
    }
}

static sem_t posted;
static int ends[2];

// Under this policy it loses the CPU in the very system call.
APART static void *wake_main(void *posts)
{
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
    usleep(20000);
    sink = posts ? sem_post(&posted) : (int)write(ends[1], "", 1);
    pause();
    return NULL;
}

static void last_wake(int posts)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t waker;
    char byte;
    sem_init(&posted, 0, 0);
    if (pipe(ends) == 0 && pthread_create(&waker, NULL, wake_main, posts ? &posted : NULL) == 0)
        sink = posts ? sem_wait(&posted) : (int)read(ends[0], &byte, 1);
}

int main(int count, char **arguments)
{
    const char *way = count > 1 ? arguments[1] : "";
    printf("%d\n", getpid());
    if (strcmp(way, "stacks") == 0)
        stacks();
    else if (strcmp(way, "sleeps") == 0)
        sleeps();
    else if (strncmp(way, "last", 4) == 0)
        last_wake(strcmp(way, "last-post") == 0);
    else
        lists();
}
