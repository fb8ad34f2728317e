// A program's own non-reentrant malloc makes traced calls while locked, and the tracer never allocates from it there.
// flags: -O2 -pthread -fno-builtin
// trace: carve
// expect: carve>=20000
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Alignas(16) char heap[256 << 20];
static size_t used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local volatile int inside;

__attribute__((noipa)) void *carve(size_t size)
{
    if (size > sizeof heap - used - 32)
        return NULL;
    size_t *header = (size_t *)(heap + used);
    used += 16 + (size + 15) / 16 * 16;
    *header = size;
    return header + 2;
}

void *malloc(size_t size)
{
    if (inside++)
        _exit(write(STDOUT_FILENO, "malloc re-entered\n", 18));
    pthread_mutex_lock(&lock);
    void *block = carve(size);
    pthread_mutex_unlock(&lock);
    inside--;
    return block;
}

void free(void *block)
{
    (void)block;
}
void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *old, size_t size)
{
    void *block = malloc(size);
    size_t old_size = old ? ((size_t *)old)[-2] : 0;
    return block && old ? memcpy(block, old, old_size < size ? old_size : size) : block;
}

static void *worker(void *unused)
{
    char *first = malloc(16), *last = first;
    for (int i = 1; i < 10000; i++)
        last = malloc(16);
    printf("span %td\n", last - first);
    return unused;
}

int main(void)
{
    pthread_t thread;
    worker(NULL);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
}
