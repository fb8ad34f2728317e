// Calls `serve` many times, and makes a few of the calls slow in the way that its last
// argument names. With two arguments it never ends.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OUTLINE __attribute__((noipa))
// A macro, so that the time is its user's own.
#define COMPUTE(steps)                                                                             \
    for (unsigned long step = 0, x = 1; step < (steps); step++) {                                  \
        x = x * 6364136223846793005UL + 1;                                                         \
        __asm__ volatile("" : "+r"(x));                                                            \
    }

enum { MS = 1000000, CALLS = 400, PERIOD = 50 };

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static int requests[2], replies[2];
static const char *mode;
static int is_endless;

static int is(const char *name)
{
    return !strcmp(mode, name);
}

OUTLINE static void parse(void){COMPUTE(MS / 50)}

OUTLINE static void retry_later(void)
{
    usleep(60000);
    COMPUTE(10)
}

OUTLINE static void resolve_name(void)
{
    usleep(900000);
    COMPUTE(10)
}

OUTLINE static void touch_pages(void)
{
    enum { SIZE = 32 << 20 };
    volatile char *pages =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, SIZE, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < SIZE; at += 4096)
        pages[at] = 1;
    munmap((void *)pages, SIZE);
}

static inline __attribute__((always_inline)) void rescan(void){COMPUTE(30 * MS)}

// Its hook is switched off for being hot, and it leaves the stack by a tail call.
OUTLINE static void store(size_t size)
{
    static char room[16 << 20];
    memset(room, (int)size, size);
}

static volatile int is_flushing;

OUTLINE static void flush_batch(void){COMPUTE(40 * MS)}

OUTLINE static void *flush_on_request(void *unused)
{
    for (char byte; read(requests[0], &byte, 1) == 1; is_flushing = 0)
        (is("yields") ? retry_later : flush_batch)();
    return unused;
}

OUTLINE static void await_flush(void)
{
    is_flushing = 1;
    int yields = is("yields");
    if (write(requests[1], "", 1) == 1)
        while (is_flushing)
            yields ? sched_yield() : usleep(1000);
    COMPUTE(10)
}

OUTLINE static void compact(void)
{
    COMPUTE(30 * MS)
}

enum { RECORDS_SIZE = 16 << 20 };
static volatile char *records;

// The file's pages are dropped from memory, where the file system has a disk.
static int map_records(void)
{
    static char bytes[RECORDS_SIZE];
    // /tmp may be in memory.
    char path[] = "/var/tmp/records-XXXXXX";
    int file = mkstemp(path);
    unlink(path);
    if (write(file, bytes, sizeof bytes) != sizeof bytes || fsync(file) ||
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED))
        return 0;
    records = mmap(NULL, sizeof bytes, PROT_READ, MAP_SHARED, file, 0);
    return !madvise((void *)records, sizeof bytes, MADV_RANDOM);
}

OUTLINE static void read_records(int number)
{
    enum { SIZE = RECORDS_SIZE / (CALLS / PERIOD) };
    for (int at = 0; at < SIZE; at += 4096)
        (void)records[(number / PERIOD - 1) * SIZE + at];
}

OUTLINE static void load_plugin(void)
{
    dlclose(dlopen("libsqlite3.so.0", RTLD_NOW));
    COMPUTE(10)
}

OUTLINE static void run_hook(void)
{
    if (system("sleep 0.1; :"))
        abort();
}

OUTLINE static void *look_up(void *unused)
{
    usleep(300);
    return unused;
}

OUTLINE static void ask_helper(void)
{
    pthread_t helper;
    if (pthread_create(&helper, NULL, look_up, NULL) || pthread_join(helper, NULL))
        abort();
}

// Takes the lock whenever it is asked to, and says when it has it.
OUTLINE static void *keep_house(void *unused)
{
    for (char byte; read(requests[0], &byte, 1) == 1;) {
        pthread_mutex_lock(&table_lock);
        if (write(replies[1], &byte, 1) == 1)
            retry_later();
        pthread_mutex_unlock(&table_lock);
    }
    return unused;
}

OUTLINE static void *idle_along(void *unused)
{
    while (!usleep(5000)) {
    }
    return unused;
}

OUTLINE void serve(int number, int is_rare)
{
    parse();
    if (is_rare && is("sleeps"))
        retry_later();
    if (number == 222 && is("sleeps") && !is_endless)
        resolve_name();
    if (is_rare && is("faults"))
        touch_pages();
    if (is_rare && is("inlined"))
        rescan();
    for (int i = 0; is("tail-call") && i < 200; i++)
        store(is_rare && i < 40 ? 16 << 20 : 1);
    if (is_rare && (is("polls") || is("yields")))
        await_flush();
    if (is_rare && is("bystander") && write(requests[1], "", 1) == 1)
        compact();
    if (is_rare && is("disk"))
        read_records(number);
    if (is_rare && is("plugin"))
        load_plugin();
    if (is("helper"))
        ask_helper();
    if (number == 222 && is("command"))
        run_hook();
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
}

int main(int argc, char **argv)
{
    mode = argv[argc - 1];
    is_endless = argc > 2;
    pthread_t thread;
    if (is("disk") && !map_records())
        return 1;
    if (pipe(requests) || pipe(replies) ||
        pthread_create(
            &thread, NULL,
            is("polls") || is("yields") || is("bystander") ? flush_on_request : keep_house, NULL) ||
        pthread_create(&thread, NULL, idle_along, NULL))
        return 1;
    for (int number = 1; number <= CALLS || is_endless; number++) {
        char byte = 0;
        if (number % PERIOD == 0 && is("lock") &&
            (write(requests[1], &byte, 1) != 1 || read(replies[0], &byte, 1) != 1))
            return 1;
        serve(number, number % PERIOD == 0);
    }
    return 0;
}
