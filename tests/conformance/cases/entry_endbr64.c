// Functions that begin with endbr64 are counted when called directly and through pointers.
// flags: -O2 -fcf-protection=full
// arch: x86_64
// trace: scale offset marker_only
// expect: scale=1500 offset=500 marker_only=1000
// may-skip: marker_only
#include <stdio.h>

#define TRACED __attribute__((noipa))

unsigned long bias = 12345;

TRACED unsigned long scale(unsigned long x)
{
    return x * 1000003 + 7;
}
TRACED unsigned long offset(unsigned long x)
{
    return bias + x;
}
TRACED void marker_only(void)
{
}

static unsigned long (*volatile steps[])(unsigned long) = {scale, offset};

int main(void)
{
    unsigned long value = 1;
    for (int i = 0; i < 1000; i++) {
        value = scale(steps[i % 2](value));
        marker_only();
    }
    printf("value %lx\n", value);
}
