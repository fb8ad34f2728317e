// Preloaded into `record`. Kills it, with the child that holds the threads, at step number KILL_AT:
// each step is something that it does to the other process.
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static long *steps_left;
static pid_t first_pid;

__attribute__((constructor)) static void start(void)
{
    steps_left = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *steps_left = atol(getenv("KILL_AT") ?: "-1");
    first_pid = getpid();
    unsetenv("LD_PRELOAD");
}

#define STEP(function)                                                                             \
    long step_##function(long a, long b, long c, long d) __asm__(#function);                       \
    long step_##function(long a, long b, long c, long d)                                           \
    {                                                                                              \
        if ((*steps_left)-- == 0) {                                                                \
            kill(first_pid, SIGKILL);                                                              \
            raise(SIGKILL);                                                                        \
        }                                                                                          \
        return ((long (*)(long, long, long, long))dlsym(RTLD_NEXT, #function))(a, b, c, d);        \
    }

STEP(ptrace)
STEP(pwrite)
STEP(write)
