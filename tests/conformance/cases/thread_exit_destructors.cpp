// pthread_exit unwinds through traced frames, and calls from thread-local destructors are counted.
// flags: -O2 -pthread
// trace: note leave_outer leave_inner
// expect: note=80 leave_outer=0 leave_inner=0
#include <cstdio>
#include <pthread.h>

#define TRACED extern "C" __attribute__((noipa))

static unsigned long order;
static pthread_key_t key;

TRACED void note(void *tag)
{
    order = order * 10 + reinterpret_cast<unsigned long>(tag);
}

struct Noter {
    unsigned long tag;
    ~Noter()
    {
        note(reinterpret_cast<void *>(tag));
    }
};

TRACED void leave_inner()
{
    Noter noter{1};
    pthread_exit(&key);
}

TRACED void leave_outer()
{
    Noter noter{2};
    leave_inner();
}

static void *worker(void *)
{
    thread_local Noter noter{3};
    order = noter.tag - 3;
    pthread_setspecific(key, reinterpret_cast<void *>(4));
    leave_outer();
    return nullptr;
}

int main()
{
    int right = 0;
    pthread_key_create(&key, note);
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, nullptr, worker, nullptr);
        pthread_join(thread, &result);
        right += result == &key && order == 1234;
    }
    std::printf("right %d\n", right);
}
