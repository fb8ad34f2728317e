// An exception from a static local's initialiser in a shared library crosses traced frames of both modules.
// flags: -O2 -L. -lthrower
// lib: libthrower.so
// trace: load_setting get_setting ask_library
// expect: load_setting=101 get_setting=200 ask_library=200
#include <cstdio>
#include <stdexcept>

#define TRACED extern "C" __attribute__((noipa))

extern "C" int get_setting(int attempt);

#ifdef LIB
TRACED int load_setting(int attempt)
{
    if (attempt < 100)
        throw std::runtime_error("not ready");
    return attempt * 3;
}

TRACED int get_setting(int attempt)
{
    static int setting = load_setting(attempt);
    return setting + attempt;
}
#else
TRACED int ask_library(int attempt)
{
    return get_setting(attempt) * 7 + attempt;
}

int main()
{
    int total = 0, failures = 0;
    for (int i = 0; i < 200; i++) {
        try {
            total += ask_library(i);
        } catch (const std::runtime_error &error) {
            failures += error.what()[0] == 'n';
        }
    }
    std::printf("total %d failures %d\n", total, failures);
}
#endif
