// Two static functions with one name, in the program and in a library, are both traced.
// flags: -O2 -L. -lnamesake
// lib: libnamesake.so
// trace: scramble
// expect: scramble=1300
#include <stdio.h>

#define TRACED __attribute__((noipa))

unsigned long library_entry(unsigned long x);

#ifdef LIB
TRACED static unsigned long scramble(unsigned long x)
{
    return x * 1000003 + 7;
}

unsigned long library_entry(unsigned long x)
{
    return scramble(x) ^ x;
}
#else
TRACED static unsigned long scramble(unsigned long x)
{
    return x * 1000033 + 9;
}

int main(void)
{
    unsigned long value = 1;
    for (int i = 0; i < 1000; i++)
        value = scramble(value);
    for (int i = 0; i < 300; i++)
        value = library_entry(value);
    printf("value %lx\n", value);
}
#endif
