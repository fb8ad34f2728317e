// Functions that begin with bti or sign their return address return and unwind correctly.
// flags: -O2 -mbranch-protection=standard
// arch: aarch64
// trace: leaf checked caller
// expect: leaf=900 checked=1000 caller=1000
#include <cstdio>

#define TRACED extern "C" __attribute__((noipa))

TRACED unsigned long leaf(unsigned long x)
{
    return x * 1000003 + 7;
}

static unsigned long (*volatile indirect)(unsigned long) = leaf;

TRACED unsigned long checked(unsigned long x)
{
    if (x % 10 == 0)
        throw x;
    return indirect(x) ^ x;
}

TRACED unsigned long caller(unsigned long x)
{
    return checked(x) * 3 + x;
}

int main()
{
    unsigned long digest = 0;
    for (unsigned long i = 0; i < 1000; i++) {
        try {
            digest = digest * 31 + caller(i);
        } catch (unsigned long thrown) {
            digest += thrown;
        }
    }
    std::printf("digest %lx\n", digest);
}
