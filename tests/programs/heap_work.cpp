// Allocates known amounts in known places, and prints them: function, bytes, objects, and what of
// that stays in use. The argument is a scenario.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE extern "C" __attribute__((noipa))

static void *volatile escaped;
static long scale = 1;

static void *use(void *block)
{
    escaped = block;
    return block;
}

static void tell(const char *site, long size, long objects, long kept)
{
    printf("%s %ld %ld %ld %ld\n", site, size * objects, objects, size * kept, kept);
}

SITE void churn_small()
{
    for (long i = 0; i < 400000 * scale; i++)
        free(use(malloc(100)));
    tell(__func__, 100, 400000 * scale, 0);
}

SITE void leak_half()
{
    for (long i = 0; i < 20000 * scale; i++) {
        void *block = use(malloc(4000));
        if (i % 2)
            free(block);
    }
    tell(__func__, 4000, 20000 * scale, 10000 * scale);
}

SITE void churn_large()
{
    for (long i = 0; i < 50 * scale; i++)
        free(use(malloc(8 << 20)));
    tell(__func__, 8 << 20, 50 * scale, 0);
}

SITE void churn_new()
{
    for (long i = 0; i < 40000 * scale; i++) {
        delete[] static_cast<char *>(use(new char[1000]));
        operator delete(use(operator new(1000, std::nothrow)));
    }
    tell(__func__, 1000, 80000 * scale, 0);
}

SITE void churn_zeroed()
{
    for (long i = 0; i < 40000 * scale; i++)
        free(use(calloc(10, 100)));
    tell(__func__, 1000, 40000 * scale, 0);
}

SITE void churn_aligned()
{
    for (long i = 0; i < 20000 * scale; i++) {
        void *block = nullptr;
        if (posix_memalign(&block, 64, 1024) == 0)
            free(use(block));
        free(use(aligned_alloc(64, 1024)));
    }
    tell(__func__, 1024, 40000 * scale, 0);
}

SITE void churn_resized()
{
    for (long i = 0; i < 20000 * scale; i++) {
        escaped = nullptr;
        free(use(realloc(use(realloc(escaped, 500)), 1500)));
    }
    tell(__func__, 1000, 40000 * scale, 0);
}

static void *release_all(void *list)
{
    while (list) {
        void *next = *static_cast<void **>(list);
        free(list);
        list = next;
    }
    return nullptr;
}

SITE void free_elsewhere()
{
    void *list = nullptr;
    for (long i = 0; i < 10000 * scale; i++) {
        void **block = static_cast<void **>(malloc(4000));
        *block = list;
        list = block;
    }
    pthread_t thread;
    pthread_create(&thread, nullptr, release_all, list);
    pthread_join(thread, nullptr);
    tell(__func__, 4000, 10000 * scale, 0);
}

struct Pool {
    char *next;
};

SITE void *pool_get(Pool *pool, size_t size)
{
    return use(pool->next += size);
}

SITE void pool_put(void *block)
{
    escaped = block;
}

SITE void use_pool(Pool *pool)
{
    for (long i = 0; i < 40000; i++) {
        void *block = pool_get(pool, 2000);
        if (i % 2)
            pool_put(block);
    }
    tell(__func__, 2000, 40000, 20000);
}

SITE void *keep_one()
{
    return use(malloc(32 << 20));
}

SITE void leak_in_child(void *parents)
{
    free(parents);
    use(malloc(16 << 20));
    _exit(0);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    if (!strcmp(scenario, "pool")) {
        Pool pool = {reinterpret_cast<char *>(4096)};
        use_pool(&pool);
    } else if (!strcmp(scenario, "fork")) {
        void *block = keep_one();
        if (fork() == 0)
            leak_in_child(block);
        wait(nullptr);
    } else if (!strcmp(scenario, "wait")) {
        void *block = keep_one();
        puts("ready");
        fflush(stdout);
        getchar();
        free(block);
    } else {
        scale = argc > 1 ? atol(argv[1]) : 1;
        churn_small();
        leak_half();
        churn_large();
        churn_new();
        churn_zeroed();
        churn_aligned();
        churn_resized();
        free_elsewhere();
    }
    return 0;
}
