// Threads that make live patching hard: they stand inside the first bytes of functions, come and
// go, and sleep in system calls. Each checks its own results, and aborts at a wrong one.
#pragma once

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "live_check.h"

// Both return their argument plus 1. Most of their time is spent within the bytes that a patch
// replaces; the second loops there.
uint64_t work_slow_entry(uint64_t value);
uint64_t work_looping_entry(uint64_t value, uint64_t unused, uint64_t unused_too, uint64_t rounds);
#ifdef __x86_64__
__asm__(".text\n"
        ".globl work_slow_entry, work_looping_entry\n"
        ".type work_slow_entry, @function\n"
        ".p2align 4\n"
        "work_slow_entry: nop; pause; pause; lea 1(%rdi), %rax; ret\n"
        ".size work_slow_entry, . - work_slow_entry\n"
        ".type work_looping_entry, @function\n"
        ".p2align 4\n"
        "work_looping_entry: nop\n"
        "1: pause; lea 1(%rdi), %rax; dec %rcx; jnz 1b; ret\n"
        ".size work_looping_entry, . - work_looping_entry\n"
        ".p2align 4\n");
#else
__attribute__((noinline)) uint64_t work_slow_entry(uint64_t value)
{
    __asm__ volatile("yield");
    return value + 1;
}

__attribute__((noinline)) uint64_t work_looping_entry(uint64_t value, uint64_t unused,
                                                      uint64_t unused_too, uint64_t rounds)
{
    (void)unused, (void)unused_too;
    while (rounds--)
        __asm__ volatile("yield");
    return value + 1;
}
#endif

__attribute__((noinline)) double work_mix(double x, long n)
{
    __asm__ volatile("" : "+r"(n));
    return x * 0.5 + (double)n;
}

// Stays open over several recordings.
__attribute__((noinline)) long work_nap(long ms)
{
    CHECK(usleep(ms * 1000) == 0);
    return ms;
}

static atomic_bool is_over;

static void *compute(void *unused)
{
    for (uint64_t value = 0; !is_over; value++) {
        CHECK(work_slow_entry(value) == value + 1);
        CHECK(work_mix(4.0, (long)value) == 2.0 + (double)value);
        if (value % 16 == 0)
            CHECK(work_looping_entry(value, 0, 0, 16) == value + 1);
    }
    return unused;
}

static void *allocate_once(void *size)
{
    void *volatile block = malloc((size_t)size);
    free(block);
    return (void *)work_slow_entry((uintptr_t)size);
}

static void *make_threads(void *unused)
{
    for (uintptr_t size = 1; !is_over; size = size * 3 % 100003) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, NULL, allocate_once, (void *)size) == 0);
        CHECK(pthread_join(thread, &result) == 0 && (uintptr_t)result == size + 1);
        CHECK(work_nap(2) == 2);
    }
    return unused;
}

static void *nap(void *unused)
{
    while (!is_over)
        CHECK(work_nap(150) == 150);
    return unused;
}

// Its frame points at whatever `compute` was doing, for a good while.
static void linger(int number)
{
    (void)number;
    int saved = errno;
    poll(NULL, 0, 3);
    errno = saved;
}

static void *interrupt(void *thread)
{
    while (!is_over) {
        pthread_kill(*(pthread_t *)thread, SIGUSR2);
        work_nap(4);
    }
    return NULL;
}

static int ending[2];

static void *wait_in_epoll(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    int set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, ending[0], &event) == 0);
    CHECK(epoll_wait(set, &event, 1, -1) == 1);
    return unused;
}

static void *wait_in_poll(void *unused)
{
    CHECK(poll(&(struct pollfd){ending[0], POLLIN, 0}, 1, 1000000) == 1);
    return unused;
}

static void *wait_in_read(void *unused)
{
    char byte;
    CHECK(read(ending[0], &byte, 1) == 0);
    return unused;
}

static void *(*const routines[])(void *) = {compute, compute,       make_threads, interrupt,
                                            nap,     wait_in_epoll, wait_in_poll, wait_in_read};
enum { WORKERS = sizeof routines / sizeof *routines };
static pthread_t workers[WORKERS];

static void workload_start(void)
{
    CHECK(pipe(ending) == 0);
    signal(SIGUSR2, linger);
    for (int i = 0; i < WORKERS; i++)
        CHECK(pthread_create(&workers[i], NULL, routines[i], &workers[0]) == 0);
}

static void workload_finish(void)
{
    is_over = 1;
    close(ending[1]);
    for (int i = WORKERS; i--;)
        CHECK(pthread_join(workers[i], NULL) == 0);
}
