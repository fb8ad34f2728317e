// Things that come and go: churn MODE COUNT. Each of COUNT makes CALLS quick calls of `work`, and
// one more at the end makes a slow one. Prints its peak memory in KB.
#include <dlfcn.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { CALLS = 5, SLOW_US = 20000, STACK_SIZE = 16384, SWITCHERS = 3 };

static volatile long sink;
static long count;

__attribute__((noipa)) void work(int us)
{
    if (us)
        usleep(us);
    sink++;
}

__attribute__((noipa)) void die(void)
{
    raise(SIGKILL);
    sink++;
}

static void *make_calls(void *is_last)
{
    for (int i = 0; i < (is_last ? 1 : CALLS); i++)
        work(is_last ? SLOW_US : 0);
    return NULL;
}

static void call_plugin(const char *path, const char *function)
{
    void *handle = dlopen(path, RTLD_NOW);
    if (!handle)
        abort();
    ((void (*)(void))dlsym(handle, function))();
    dlclose(handle);
}

__attribute__((noipa)) static void allocate(void)
{
    void *volatile block = malloc(1 << 20);
    free(block);
}

// Each block has a stack of its own, and one in a hundred stays.
__attribute__((noipa)) static void descend(long path, int depth)
{
    if (!depth) {
        static void *volatile block;
        block = malloc(1000);
        free(path % 100 ? block : NULL);
    } else if (path >> (depth - 1) & 1) {
        descend(path, depth - 1);
        sink++;
    } else {
        sink--;
        descend(path, depth - 1);
        sink -= 2;
    }
}

static void run_child(const char *mode, long i, char *program)
{
    if (!strcmp(mode, "execs"))
        execl(program, program, "once", i == count ? "1" : "0", NULL);
    make_calls((void *)(long)(i == count));
    for (int calls = strcmp(mode, "hot") ? 0 : 100000; calls; calls--)
        work(0);
    if (!strcmp(mode, "kills"))
        die();
    // Both plug-ins' functions get the same ids.
    if (!strcmp(mode, "plugins") && i < count)
        call_plugin(i / 10 % 4 ? "./left.so" : "./right.so", i / 10 % 4 ? "left" : "right");
    if (!strcmp(mode, "allocations"))
        allocate();
    _exit(0);
}

static _Thread_local ucontext_t scheduler, *running;

__attribute__((noipa)) void yield(void)
{
    swapcontext(running, &scheduler);
    sink++;
}

static void run_coroutine(void)
{
    make_calls(NULL);
    yield();
    sink++;
}

static void resume(ucontext_t *context)
{
    swapcontext(&scheduler, running = context);
}

// The first stays in its call while all the others come and go, each on a fresh stack.
static void *switch_coroutines(void *unused)
{
    ucontext_t first, other;
    char *stacks = mmap(NULL, count * STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (long i = 0; i < count; i++) {
        ucontext_t *context = i ? &other : &first;
        getcontext(context);
        context->uc_stack = (stack_t){stacks + i * STACK_SIZE, 0, STACK_SIZE};
        context->uc_link = &scheduler;
        makecontext(context, run_coroutine, 0);
        resume(context);
        if (i) {
            resume(context);
            madvise(stacks + i * STACK_SIZE, STACK_SIZE, MADV_DONTNEED);
        }
    }
    resume(&first);
    running = NULL;
    return unused;
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    count = atol(argv[argc - 1]);
    pthread_t threads[SWITCHERS];
    if (!strcmp(mode, "once")) {
        make_calls((void *)count);
        allocate();
        return 0;
    } else if (!strcmp(mode, "heap") || !strcmp(mode, "stacks")) {
        for (long i = 0; i < count; i++)
            descend(i, *mode == 'h' ? 2 : 16);
        return 0;
    } else if (!strcmp(mode, "coroutines")) {
        for (int i = 0; i < SWITCHERS; i++)
            pthread_create(&threads[i], NULL, switch_coroutines, NULL);
        for (int i = 0; i < SWITCHERS; i++)
            pthread_join(threads[i], NULL);
    } else if (!strcmp(mode, "reloads")) {
        for (long i = 0; i < count; i++) {
            call_plugin("./left.so", "left");
            // So that the next load is somewhere else.
            if (mmap(NULL, 5 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
                return 1;
        }
    } else {
        for (long i = 0; i <= count; i++) {
            if (!strcmp(mode, "threads")) {
                pthread_create(threads, NULL, make_calls, (void *)(long)(i == count));
                pthread_join(*threads, NULL);
            } else if (!strcmp(mode, "sandboxes")) {
                // A zombie keeps the number of its namespace from being used again.
                pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
                if (!child)
                    run_child(mode, i, argv[0]);
                waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT);
            } else if (fork()) {
                wait(NULL);
            } else {
                run_child(mode, i, argv[0]);
            }
        }
    }
    char line[256];
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        if (!strncmp(line, "VmHWM:", 6))
            printf("%ld\n", atol(line + 6));
}
