// Keeps the loader, malloc and the unwinder busy in several threads, and forks among them.
#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <link.h>
#include <stdexcept>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static std::atomic<bool> is_over;
static void *volatile escaped;

extern "C" __attribute__((noipa)) void fail()
{
    throw std::runtime_error("planned");
}

template <typename Step> static std::thread repeat(Step step)
{
    return std::thread([step] {
        while (!is_over)
            step();
    });
}

int main()
{
    std::thread threads[] = {
        repeat([] { dlclose(dlopen("libresolv.so.2", RTLD_NOW)); }),
        repeat([] { dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return 0; }, nullptr); }),
        repeat([] {
            void *block = malloc(5000);
            escaped = block;
            free(block);
        }),
        repeat([] {
            try {
                fail();
            } catch (const std::runtime_error &) {
            }
        }),
    };
    int failures = 0;
    for (int i = 0; i < 20; i++) {
        usleep(20000);
        if (fork() == 0) {
            escaped = malloc(1 << 20);
            _exit(0);
        }
        int status = 0;
        wait(&status);
        failures += status != 0;
    }
    is_over = true;
    for (std::thread &thread : threads)
        thread.join();
    return failures;
}
