// A lambda, which is inlined into its thread's start routine, holds a lock that `serve` needs.
#include <atomic>
#include <mutex>
#include <thread>
#include <unistd.h>

namespace
{
struct Cache {
    std::mutex lock;
    std::atomic<bool> is_held{false};

    std::thread start_pruning()
    {
        return std::thread([this] {
            std::lock_guard<std::mutex> guard(lock);
            is_held = true;
            usleep(300000);
        });
    }
} cache;
} // namespace

extern "C" __attribute__((noipa)) void serve()
{
    std::lock_guard<std::mutex> guard(cache.lock);
}

int main()
{
    for (int number = 0; number < 100; number++)
        serve();
    std::thread pruner = cache.start_pruning();
    while (!cache.is_held)
        usleep(100);
    serve();
    pruner.join();
}
