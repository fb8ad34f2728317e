// planted [CAUSE [REQUESTS]]: serves requests, of which one in a hundred is slow for that reason.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define TRACED __attribute__((noinline, used))

enum { PAGES = 400, PAGE_BYTES = 4096, SLOW_DESCRIPTOR = 9 };

static const char *cause;
static int is_slow_turn;

// Burns CPU time, so that a busy machine cannot shorten it.
static inline __attribute__((always_inline)) void spin(long rounds)
{
    for (volatile long i = 0; i < rounds; i++)
        ;
}

static int strikes(const char *name)
{
    return is_slow_turn && !strcmp(cause, name);
}

TRACED void parse(void)
{
    spin(strikes("callee") ? 1000000 : 300);
}

TRACED void rehash(void)
{
    spin(1000000);
}

static void touch_fresh_pages(void)
{
    size_t size = (size_t)PAGES * PAGE_BYTES;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        abort();
    for (size_t at = 0; at < size; at += PAGE_BYTES)
        pages[at] = 1;
    munmap(pages, size);
}

TRACED int serve(int fd, const char *path)
{
    parse();
    if (strikes("rare"))
        rehash();
    if (strikes("sleep"))
        nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    if (strikes("faults"))
        touch_fresh_pages();
    spin(fd == SLOW_DESCRIPTOR ? 1000000 : 300);
    return path[0] != '/';
}

int main(int argc, char **argv)
{
    int (*volatile handler)(int, const char *) = serve;
    cause = argc > 1 ? argv[1] : "";
    long requests = argc > 2 ? strtol(argv[2], NULL, 10) : 3000;
    for (int i = 0; i < requests; i++) {
        is_slow_turn = i % 100 == 37;
        handler(strikes("value") ? SLOW_DESCRIPTOR : 3 + i / 100 % 5,
                i / 100 % 2 ? "/a b" : "/index");
    }
    return open("/no/such/file", O_RDONLY) >= 0;
}
