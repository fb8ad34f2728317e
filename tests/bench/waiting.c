// Prints the nanoseconds that one step takes: of a free lock, of handing a turn to another thread
// on the same CPU, which is one wait and one wake-up, or the CPU time of a sleep.
//
// A system call that does not wait varies by more than the collector adds. So it takes turns with
// the same call in generated code, which is never probed, and this prints the median difference.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static sem_t turns[2];

static void *answer(void *unused)
{
    for (;;) {
        sem_wait(&turns[0]);
        sem_post(&turns[1]);
    }
    return unused;
}

static double read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

typedef long BareCall(long number, long first, const void *second, long third, long fourth);

// The fifth and the sixth argument are 0.
static BareCall *generate_call(void)
{
#ifdef __x86_64__
    // mov %edi, %eax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; mov %r8, %r10
    // xor %r8d, %r8d; xor %r9d, %r9d; syscall; ret
    static const unsigned char code[] = {0x89, 0xf8, 0x48, 0x89, 0xf7, 0x48, 0x89, 0xd6,
                                         0x48, 0x89, 0xca, 0x4d, 0x89, 0xc2, 0x45, 0x31,
                                         0xc0, 0x45, 0x31, 0xc9, 0x0f, 0x05, 0xc3};
#else
    // mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; mov x4, 0; mov x5, 0; svc 0; ret
    static const unsigned code[] = {0xaa0003e8, 0xaa0103e0, 0xaa0203e1, 0xaa0303e2, 0xaa0403e3,
                                    0xd2800004, 0xd2800005, 0xd4000001, 0xd65f03c0};
#endif
    char *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    return (BareCall *)page;
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static struct {
    int ends[2];
    int ready; // always has something to read
    int epoll;
    int word;
} things;

// Each makes two system calls: in generated code if `bare` is given, or else through libc.
typedef void Calls(BareCall *bare);

static void use_pipe(BareCall *bare)
{
    char byte = 0;
    long written =
        bare ? bare(SYS_write, things.ends[1], &byte, 1, 0) : write(things.ends[1], &byte, 1);
    long got = bare ? bare(SYS_read, things.ends[0], &byte, 1, 0) : read(things.ends[0], &byte, 1);
    if (written != 1 || got != 1)
        exit(1);
}

static void use_futex(BareCall *bare)
{
    for (int i = 0; i < 2; i++)
        (void)(bare ? bare(SYS_futex, (long)&things.word, (void *)FUTEX_WAKE_PRIVATE, 1, 0)
                    : syscall(SYS_futex, &things.word, FUTEX_WAKE_PRIVATE, 1));
}

static void use_epoll(BareCall *bare)
{
    struct epoll_event event;
    for (int i = 0; i < 2; i++)
        if ((bare ? bare(SYS_epoll_pwait, things.epoll, &event, 1, -1)
                  : epoll_pwait(things.epoll, &event, 1, -1, NULL)) != 1)
            exit(1);
}

static void use_poll(BareCall *bare)
{
    struct pollfd list = {things.ready, POLLIN, 0};
    for (int i = 0; i < 2; i++)
        if ((bare ? bare(SYS_ppoll, (long)&list, (void *)1, 0, 0) : ppoll(&list, 1, NULL, NULL)) !=
            1)
            exit(1);
}

static void use_select(BareCall *bare)
{
    static fd_set set;
    FD_SET(things.ready, &set);
    for (int i = 0; i < 2; i++)
        if ((bare ? bare(SYS_pselect6, things.ready + 1, &set, 0, 0)
                  : select(things.ready + 1, &set, NULL, NULL, NULL)) != 1)
            exit(1);
}

static void use_close(BareCall *bare)
{
    long copy = bare ? bare(SYS_fcntl, things.ready, (void *)F_DUPFD, 0, 0)
                     : fcntl(things.ready, F_DUPFD, 0);
    if ((bare ? bare(SYS_close, copy, NULL, 0, 0) : close((int)copy)) != 0)
        exit(1);
}

// A batch is long enough to hold what the collector does once a millisecond.
static double beyond_bare_calls(Calls *calls, long steps)
{
    enum { BATCHES = 15 };
    BareCall *bare = generate_call();
    things.ready = eventfd(1, 0);
    things.epoll = epoll_create1(0);
    if (pipe(things.ends) != 0 || epoll_ctl(things.epoll, EPOLL_CTL_ADD, things.ready,
                                            &(struct epoll_event){.events = EPOLLIN}) != 0)
        exit(1);
    double differences[BATCHES];
    steps /= 2 * BATCHES;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = read_ns(CLOCK_MONOTONIC);
        for (long i = 0; i < steps; i += 2)
            calls(bare);
        double middle = read_ns(CLOCK_MONOTONIC);
        for (long i = 0; i < steps; i += 2)
            calls(NULL);
        differences[batch] = (read_ns(CLOCK_MONOTONIC) - middle - (middle - start)) / steps;
    }
    qsort(differences, BATCHES, sizeof *differences, compare);
    return differences[BATCHES / 2];
}

static void *keep_awake(void *unused)
{
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
    for (;;)
        __asm__ volatile("");
    return unused;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    // Also keeps glibc from its shortcuts for a process of one thread.
    pthread_t other;
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    pthread_create(&other, NULL, answer, NULL);
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    const char *way = arguments[1];
    long steps = atol(arguments[2]);
    static const struct {
        const char *name;
        Calls *calls;
    } ways[] = {{"pipe", use_pipe}, {"futex", use_futex},   {"epoll", use_epoll},
                {"poll", use_poll}, {"select", use_select}, {"close", use_close}};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(way, ways[i].name) == 0)
            return printf("%f\n", beyond_bare_calls(ways[i].calls, steps)) < 0;

    bool sleeps = strncmp(way, "sleep", 5) == 0;
    if (strcmp(way, "sleep-awake") == 0)
        pthread_create(&other, NULL, keep_awake, NULL);
    // A thread's first wait sets much up.
    usleep(1000);
    clockid_t clock = sleeps ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    double start = read_ns(clock);
    if (strcmp(way, "lock") == 0) {
        for (long i = 0; i < steps; i++) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
    } else if (sleeps) {
        for (long i = 0; i < steps; i++)
            usleep(1000);
    } else {
        // Under this policy a wake-up preempts nobody, so each thread really waits for its turn.
        pthread_setschedparam(other, SCHED_BATCH, &(struct sched_param){0});
        pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
        for (long i = 0; i < steps; i += 2) {
            sem_post(&turns[0]);
            sem_wait(&turns[1]);
        }
    }
    printf("%f\n", (read_ns(clock) - start) / steps);
}
