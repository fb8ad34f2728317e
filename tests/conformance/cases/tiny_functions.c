// Functions shorter than a jump instruction and followed by padding are traced exactly or left alone.
// trace: nothing zero same regular
// expect: nothing=1000 zero=1000 same=1000 regular=1000
// may-skip: nothing zero same
#include <stdio.h>

#define TRACED __attribute__((noipa))

TRACED void nothing(void)
{
}
TRACED unsigned zero(void)
{
    return 0;
}
TRACED unsigned same(unsigned x)
{
    return x;
}
TRACED unsigned regular(unsigned x)
{
    return x * 1000003 + 7;
}

int main(void)
{
    unsigned value = 1;
    for (int i = 0; i < 1000; i++) {
        nothing();
        value = regular(same(value) + zero());
    }
    printf("value %x\n", value);
}
