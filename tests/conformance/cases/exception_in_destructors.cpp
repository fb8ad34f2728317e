// Destructors that run during unwinding call traced functions, one of which throws and catches again.
// trace: descend tidy stumble
// expect: descend=1000 tidy=1000 stumble=1000
#include <cstdio>
#include <exception>

#define TRACED extern "C" __attribute__((noipa))

static unsigned long digest;

TRACED void stumble(int level)
{
    throw static_cast<long>(level);
}

TRACED void tidy(int level)
{
    try {
        stumble(level);
    } catch (long seen) {
        digest = digest * 31 + seen * 8 + std::uncaught_exceptions();
    }
}

struct Guard {
    int level;
    ~Guard()
    {
        tidy(level);
    }
};

TRACED int descend(int level)
{
    Guard guard{level};
    if (level == 0)
        throw 42;
    return descend(level - 1) + 1;
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 200; i++) {
        try {
            descend(4);
        } catch (int code) {
            caught += code;
        }
    }
    std::printf("caught %d digest %lx\n", caught, digest);
}
