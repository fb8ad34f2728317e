// Calls for test_arguments.py to record. The first argument names the scenario.
#include <arpa/inet.h>
#include <fcntl.h>
#include <fenv.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#define TRACED __attribute__((noinline, used))
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")

typedef float Vector __attribute__((vector_size(16)));

TRACED static int ignore(const char *text, const int *number, char **indirect)
{
    KEEP(text);
    KEEP(number);
    KEEP(indirect);
    return 1;
}

TRACED static long double mix(float a, double b, long double c, Vector d)
{
    return a + b + c + d[3];
}

// Through these pointers the compiler keeps to the standard calling convention.
static __typeof__(ignore) *volatile call_ignore = ignore;
static __typeof__(mix) *volatile call_mix = mix;

static int pass_wild_pointers(bool is_emulated)
{
    // The collector maps memory in a thread's first call, which would fill the hole made below.
    call_ignore(NULL, NULL, NULL);
    size_t page = getpagesize();
    char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    // Beyond the end of its file, a mapping raises SIGBUS. That would end qemu-user itself.
    int access = is_emulated ? PROT_NONE : PROT_READ;
    void *no_file = mmap(NULL, page, access, MAP_SHARED, memfd_create("empty", 0), 0);
    memset(pages, 'x', page);
    mprotect(pages + page, page, PROT_NONE);
    munmap(pages + 2 * page, page);
    char *unterminated = pages + page - 5;
    printf("%p %p %p %p\n", unterminated, pages + page - 2, pages + 2 * page, no_file);
    return call_ignore(unterminated, (int *)(pages + page - 2), (char **)(pages + 2 * page)) +
           call_ignore(no_file, (int *)1, &unterminated) +
           call_ignore((char *)-1, (int *)(1UL << 63), NULL) - 3;
}

static int pass_floats(void)
{
    feclearexcept(FE_ALL_EXCEPT);
    long double sum = call_mix(0.5F, 0.25, 1e10L, (Vector){1, 2, 3, 4});
    int raised = fetestexcept(FE_ALL_EXCEPT);
    call_mix(0.1F, 0.1, 0.1L, (Vector){0});
    return sum != 10000000004.75L || raised;
}

static int use_sockets(void)
{
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un local = {AF_UNIX, "app.sock"};
    struct sockaddr_storage peer;
    socklen_t peer_size = sizeof peer;
    memset(&peer, 'x', sizeof peer);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    int internet = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_UNIX, SOCK_STREAM, 0);
    return bind(internet, (struct sockaddr *)&loopback, sizeof loopback) ||
           bind(server, (struct sockaddr *)&local, sizeof local) || listen(server, 1) ||
           connect(client, (struct sockaddr *)&local, sizeof local) ||
           accept(server, (struct sockaddr *)&peer, &peer_size) < 0;
}

static int use_descriptors(void)
{
    int ends[2];
    char buffer[64] = "stale bytes";
    struct iovec parts[] = {{"ab", 2}, {"c\n", 2}};
    struct epoll_event events[4] = {{.events = EPOLLIN, .data.u64 = 7}};
    struct stat status;
    if (pipe(ends) || writev(ends[1], parts, 2) != 4)
        return 1;
    int poller = epoll_create1(0);
    return epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], events) ||
           epoll_wait(poller, events, 4, 0) != 1 || read(ends[0], buffer, sizeof buffer) != 4 ||
           fcntl(ends[0], F_SETFL, O_NONBLOCK) || read(ends[0], buffer, sizeof buffer) != -1 ||
           stat("five bytes", &status);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    if (strcmp(scenario, "wild") == 0)
        return pass_wild_pointers(argc > 2);
    if (strcmp(scenario, "floats") == 0)
        return pass_floats();
    return strcmp(scenario, "sockets") == 0 ? use_sockets() : use_descriptors();
}
