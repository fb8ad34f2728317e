// Exceptions are rethrown, nested, carried to another thread and thrown through tail calls and recursion.
// flags: -O2 -pthread
// trace: fail relay wrap recurse hop_one hop_two
// expect: fail=400 relay=100 wrap=100 recurse=600 hop_one=100 hop_two=100
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <thread>

// Aligned, since -Os would leave the shortest of these no room for a patch.
#define TRACED extern "C" __attribute__((noipa, aligned(16)))

static unsigned long digest;

TRACED int fail(int code)
{
    if (code >= 0)
        throw code;
    return code;
}

TRACED int relay(int code)
{
    try {
        return fail(code) + 1;
    } catch (...) {
        digest = digest * 31 + 1;
        throw;
    }
}

TRACED int wrap(int code)
{
    try {
        return relay(code) + 2;
    } catch (int) {
        std::throw_with_nested(std::runtime_error("wrapped"));
    }
}

// The innermost levels are left by the exception, and the outer ones return.
TRACED int recurse(int level)
{
    if (level != 3)
        return (level ? recurse(level - 1) : fail(0)) * 3 ^ level;
    try {
        return recurse(level - 1);
    } catch (int) {
        return 7;
    }
}

TRACED int hop_two(int code)
{
    return fail(code + 1);
}
TRACED int hop_one(int code)
{
    return hop_two(code + 1);
}

static void note(void (*action)(int), int code)
{
    try {
        action(code);
    } catch (int seen) {
        digest = digest * 31 + seen;
    } catch (const std::nested_exception &nested) {
        digest = digest * 31 + (nested.nested_ptr() != nullptr);
    }
}

int main()
{
    for (int i = 0; i < 100; i++) {
        note([](int code) { wrap(code); }, i);
        note([](int code) { hop_one(code); }, i);
        digest += recurse(5);
        note(
            [](int code) {
                std::exception_ptr carried;
                std::thread([&] {
                    try {
                        fail(code);
                    } catch (...) {
                        carried = std::current_exception();
                    }
                }).join();
                std::rethrow_exception(carried);
            },
            i);
    }
    std::printf("digest %lx\n", digest);
}
