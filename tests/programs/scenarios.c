// Does one of many small things, each around calls of `work`. usage: scenarios NAME [NUMBER]
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define TRACED __attribute__((noinline, weak))
#else
#define TRACED __attribute__((noipa))
#endif

unsigned long work(unsigned long x);
void nap(long ms);
void stuck(int how);
void jump_out(void);
void outermost(void (*action)(int), int argument);

static long number;
static volatile unsigned long value = 1;

TRACED unsigned long work(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}

TRACED void nap(long ms)
{
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0)
        continue;
}

// Ends the process with this signal, or with _exit for 0.
TRACED void stuck(int how)
{
    if (how)
        kill(getpid(), how);
    _exit(7);
}

TRACED void outermost(void (*action)(int), int argument)
{
    action(argument);
    value++;
}

static void work_times(long count)
{
    while (count--)
        value = work(value);
}

static void *work_in_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "helper");
    work_times(number);
    return unused;
}

static void in_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work_in_thread, NULL) == 0)
        pthread_join(thread, NULL);
}

static void repeat(void)
{
    work_times(number);
}

static void family(void)
{
    work_times(number);
    in_thread();
    if (fork() == 0) {
        work_times(number);
        _exit(0);
    }
    wait(NULL);
}

static void many_threads(void)
{
    long count = number;
    for (number = 1; count--;)
        in_thread();
}

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

// Prints the system's clock before and after each call.
static void naps(void)
{
    for (int i = 0; i < 3; i++) {
        long before = now_ns();
        nap(number);
        printf("%ld %ld\n", before, now_ns());
    }
}

static void die(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGINT, SIG_DFL);
    work_times(5000);
    outermost(stuck, (int)number);
}

static jmp_buf landing;

TRACED void jump_out(void)
{
    longjmp(landing, 1);
}

static void jumps(void)
{
    for (volatile long i = 0; i < number; i++)
        if (!setjmp(landing))
            jump_out();
}

static void *exit_from_thread(void *unused)
{
    (void)unused;
    work_times(10);
    exit(0);
}

static void thread_exits(void)
{
    pthread_t thread;
    work_times(10);
    pthread_create(&thread, NULL, exit_from_thread, NULL);
    pause();
}

static void forever(void)
{
    if (number)
        signal(SIGTERM, SIG_IGN);
    for (;;) {
        work_times(1);
        nap(5);
    }
}

static void toggled(void)
{
    for (long count = 1; count <= 1000; count *= 10) {
        work_times(count);
        raise(SIGUSR1);
    }
}

static void outlast(void)
{
    work_times(100);
    nap(number);
    work_times(100);
}

static void limited(int resource, rlim_t most)
{
    work_times(100);
    setrlimit(resource, &(struct rlimit){most, most});
    work_times(number - 100);
}

static void file_size_limit(void)
{
    limited(RLIMIT_FSIZE, 100000);
}

static void no_descriptors(void)
{
    limited(RLIMIT_NOFILE, 3);
}

static void no_memory(void)
{
    limited(RLIMIT_AS, 1 << 20);
}

static void folder_deleted(void)
{
    work_times(100);
    if (system("rm -r record.data") == 0)
        work_times(number);
}

// Holds the recording open until its input ends.
static void waits(void)
{
    work_times(number);
    puts("ready");
    fflush(stdout);
    getchar();
}

// Needs a PID namespace of its own.
static void reuse_tid(void)
{
    for (int i = 0; i < 4; i++) {
        FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
        if (!last || fputs("499", last) < 0 || fclose(last) != 0)
            exit(1);
        if (i < 3) {
            in_thread();
            nap(20);
        } else if (fork() == 0) {
            work_times(number);
            _exit(0);
        }
    }
    wait(NULL);
}

static void as_nobody(void)
{
    work_times(number);
    if (setgid(65534) != 0 || setuid(65534) != 0)
        exit(1);
    family();
}

int main(int argc, char **argv)
{
#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(repeat),
        SCENARIO(family),
        SCENARIO(many_threads),
        SCENARIO(naps),
        SCENARIO(die),
        SCENARIO(jumps),
        SCENARIO(thread_exits),
        SCENARIO(forever),
        SCENARIO(toggled),
        SCENARIO(outlast),
        SCENARIO(file_size_limit),
        SCENARIO(no_descriptors),
        SCENARIO(no_memory),
        SCENARIO(folder_deleted),
        SCENARIO(waits),
        SCENARIO(reuse_tid),
        SCENARIO(as_nobody),
    };
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            printf("value %lx\n", value);
            return 0;
        }
    }
    return 2;
}
