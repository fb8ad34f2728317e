// A C++ exception crosses three traced frames and reaches its handler with the caller's locals intact.
// trace: _Z5innerm _Z6middlem _Z5outerm
// expect: _Z5innerm=3000 _Z6middlem=3000 _Z5outerm=3000
#include <cstdio>

#define TRACED __attribute__((noipa))

struct Refusal {
    unsigned long value;
};

TRACED unsigned long inner(unsigned long x)
{
    if (x % 3 == 0)
        throw Refusal{x};
    return x * 17;
}

TRACED unsigned long middle(unsigned long x)
{
    return inner(x + 1) * 3 + x;
}
TRACED unsigned long outer(unsigned long x)
{
    return middle(x + 1) * 5 + x;
}

int main()
{
    unsigned long returned = 0, thrown = 0, catches = 0;
    for (unsigned long i = 0; i < 3000; i++) {
        try {
            returned = returned * 31 + outer(i);
        } catch (const Refusal &refusal) {
            thrown = thrown * 31 + refusal.value + i;
            catches++;
        }
    }
    std::printf("returned %lx thrown %lx catches %lu\n", returned, thrown, catches);
}
