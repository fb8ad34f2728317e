// An ordinary threaded and forking C++ program, for the main job from end to end.
#include <cstdio>
#include <map>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace shop
{
struct Basket {
    std::map<std::string, int> items;
    __attribute__((noinline)) void add(const std::string &name)
    {
        items[name]++;
    }
    __attribute__((noinline)) void add(int code)
    {
        add("item " + std::to_string(code % 97));
        asm("");
    }
};

__attribute__((noinline)) static size_t fill_basket(int count)
{
    Basket basket;
    for (int i = 0; i < count; i++)
        basket.add(i);
    return basket.items.size();
}
} // namespace shop

int main(int argc, char **)
{
    std::vector<std::thread> threads;
    for (int i = 1; i <= 3; i++)
        threads.emplace_back([=] { shop::fill_basket(1000 * i * argc); });
    for (auto &thread : threads)
        thread.join();
    if (fork() == 0)
        _exit(shop::fill_basket(500 * argc) != 97);
    int status;
    wait(&status);
    std::printf("%zu kinds, child %d\n", shop::fill_basket(100 * argc), status);
}
