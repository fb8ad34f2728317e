// A process to attach to. It does what each line of its stdin says, and then prints "ok". A command
// that stays somewhere prints "in", and goes on at the next line.
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "live_waits.h"

#define OPAQUE __attribute__((noipa))

OPAQUE long case_alpha(long n)
{
    return 3 * n + 1000003;
}

OPAQUE long case_beta(long n)
{
    return 5 * n + 1000033;
}

// Without stdio, whose locks and buffers may be in use.
OPAQUE void stay(void)
{
    CHECK(write(STDOUT_FILENO, "in\n", 3) == 3);
    CHECK(read(STDIN_FILENO, &(char){0}, 1) == 1);
}

OPAQUE long case_hold(long n)
{
    stay();
    return n + 1;
}

// Both return the byte at `address`, once it is not 0. They read it among the bytes that are
// patched.
int case_load(const volatile char *address);
int case_spin(const volatile char *address);
#ifdef __x86_64__
__asm__(".text\n.globl case_load, case_spin\n"
        ".type case_load, @function\n.type case_spin, @function\n.p2align 4\n"
        "case_load: nop; movzbl (%rdi), %eax; nop; nop; ret\n"
        ".size case_load, . - case_load\n.p2align 4\n"
        "case_spin: nop\n1: movzbl (%rdi), %eax; test %eax, %eax; jz 1b; ret\n"
        ".size case_spin, . - case_spin\n.p2align 4\n");
#else
__asm__(".text\n.globl case_load, case_spin\n"
        ".type case_load, %function\n.type case_spin, %function\n.p2align 4\n"
        "case_load: ldrb w0, [x0]; nop; ret\n"
        ".size case_load, . - case_load\n"
        "case_spin: nop\n1: ldrb w1, [x0]; cbz w1, 1b; mov w0, w1; ret\n"
        ".size case_spin, . - case_spin\n");
#endif

static uint64_t first_digest;
static const char *argument;
static char *guarded_page;
static volatile char is_released;

static void call(void)
{
    for (long i = 0, count = atol(argument); i < count; i++)
        CHECK(case_alpha(i) == 3 * i + 1000003 && case_beta(i) == 5 * i + 1000033);
}

static void hold(void)
{
    CHECK(case_hold(41) == 42);
}

static void tell_of_code(void)
{
    say(code_digest() == first_digest ? "pristine" : "patched");
}

static void stay_in_fault(int number)
{
    (void)number;
    stay();
    mprotect(guarded_page, 1, PROT_READ);
}

static void fault(void)
{
    guarded_page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *guarded_page = 7;
    mprotect(guarded_page, 1, PROT_NONE);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stay_in_fault, .sa_flags = SA_RESETHAND},
              NULL);
    CHECK(case_load(guarded_page) == 7);
}

static void *spin_until_released(void *unused)
{
    CHECK(case_spin(&is_released) == 7);
    return unused;
}

static void spin(void)
{
    pthread_t thread;
    is_released = 0;
    CHECK(pthread_create(&thread, NULL, spin_until_released, NULL) == 0);
    stay();
    is_released = 7;
    pthread_join(thread, NULL);
}

static void *idle(void *unused)
{
    // setuid interrupts it.
    while (pause() < 0)
        continue;
    return unused;
}

static void add_thread(void)
{
    CHECK(pthread_create(&(pthread_t){0}, NULL, idle, NULL) == 0);
}

static ssize_t stay_in_first_write(void *has_stayed, const char *bytes, size_t size)
{
    (void)bytes;
    if (!(*(int *)has_stayed)++)
        stay();
    return (ssize_t)size;
}

// malloc_stats prints while it holds the arena's lock.
static void hold_malloc_lock(void)
{
    FILE *real = stderr;
    stderr = fopencookie(&(int){0}, "w", (cookie_io_functions_t){.write = stay_in_first_write});
    setbuf(stderr, NULL);
    malloc_stats();
    stderr = real;
}

static int stay_in_listing(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    stay();
    return 1;
}

static void hold_list_lock(void)
{
    dl_iterate_phdr(stay_in_listing, NULL);
}

// The constructor of this library stays.
static void hold_loader_lock(void)
{
    CHECK(dlopen("./libstaying.so", RTLD_NOW));
}

static void use_library(void)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    double (*root)(double) = (double (*)(double))dlsym(library, "cbrt");
    CHECK(root(8) == 2);
    dlclose(library);
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

// Spends three quarters of its time in the allocator and the loader.
static void churn_once(unsigned round)
{
    double start = now_ms();
    static void *blocks[64];
    for (unsigned i = 0; i < 2000; i++) {
        free(blocks[i % 64]);
        CHECK((blocks[i % 64] = malloc(2000 + (round + i) * 37 % 9000)));
    }
    use_library();
    for (double end = now_ms() + (now_ms() - start) / 3; now_ms() < end;)
        for (int i = 0; i < 10000; i++)
            __asm__ volatile("");
}

// Live values in vector registers, and errno, must outlast a detour.
static void compute_once(unsigned round)
{
    typedef double Lanes __attribute__((vector_size(32)));
    Lanes sum = {0}, step = {1, 2, 3, round};
    errno = EDOM;
    for (int i = 0; i < 1000000; i++)
        sum += step;
    CHECK(sum[0] == 1e6 && sum[2] == 3e6 && sum[3] == 1e6 * round);
    CHECK(*(volatile int *)&errno == EDOM && case_alpha(0) == 1000003);
}

static void repeat_until_line(void (*work)(unsigned))
{
    say("in");
    for (unsigned round = 0; poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0; round++)
        work(round);
    CHECK(read(STDIN_FILENO, &(char){0}, 1) == 1);
}

static void churn(void)
{
    repeat_until_line(churn_once);
}

static void compute(void)
{
    repeat_until_line(compute_once);
}

static void wait_in(void)
{
    say("in");
    for (int i = 0; i < WAIT_CASES; i++)
        if (strcmp(wait_cases[i].name, argument) == 0)
            run_wait((void *)&wait_cases[i]);
    CHECK(was_signalled);
    was_signalled = 0;
}

static void sleep_for_ms(void)
{
    say("in");
    double start = now_ms();
    CHECK(usleep(atoi(argument) * 1000) == 0 && now_ms() - start >= atoi(argument));
}

static void fork_and_call(void)
{
    int status;
    if (fork() == 0) {
        call();
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    CHECK(system("exit 0") == 0);
}

static void run_anew(void)
{
    execl("/proc/self/exe", "anew", "ok", NULL);
}

// glibc makes every thread follow.
static void keep_user(void)
{
    CHECK(setuid(getuid()) == 0);
}

static void close_descriptors(void)
{
    closefrom(STDERR_FILENO + 1);
}

static void be_debugged(void)
{
    CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
}

static void forbid_debugging(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
}

static void allow_only_children(void)
{
    CHECK(prctl(PR_SET_PTRACER, 0) == 0);
}

static const struct {
    const char *name;
    void (*run)(void);
} commands[] = {
    {"call", call},
    {"hold", hold},
    {"code", tell_of_code},
    {"fault", fault},
    {"spin", spin},
    {"thread", add_thread},
    {"malloc_lock", hold_malloc_lock},
    {"list_lock", hold_list_lock},
    {"loader_lock", hold_loader_lock},
    {"library", use_library},
    {"churn", churn},
    {"compute", compute},
    {"wait", wait_in},
    {"sleep", sleep_for_ms},
    {"fork", fork_and_call},
    {"exec", run_anew},
    {"setuid", keep_user},
    {"close", close_descriptors},
    {"debugged", be_debugged},
    {"undumpable", forbid_debugging},
    {"yama", allow_only_children},
};

int main(int argc, char **argv)
{
    // Where Yama is on, the test's `record` is no ancestor of ours.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    first_digest = code_digest();
    setbuf(stdin, NULL);
    say(argc > 1 ? argv[1] : "ready");
    for (char line[64]; fgets(line, sizeof line, stdin); say("ok")) {
        const char *name = strtok(line, " \n");
        argument = strtok(NULL, " \n");
        size_t i = 0;
        while (strcmp(commands[i].name, name) != 0)
            CHECK(++i < sizeof commands / sizeof *commands);
        commands[i].run();
    }
    CHECK(!ferror(stdin));
    return 0;
}
