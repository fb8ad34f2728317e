// Traced functions that end in a direct or indirect jump to another function are each counted once.
// trace: first second dispatch last
// expect: first=1000 second=1000 dispatch=1000 last=1500
#include <stdio.h>

#define TRACED __attribute__((noipa))

typedef unsigned long step(unsigned long);

TRACED unsigned long last(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}
__attribute__((noipa)) unsigned long untraced(unsigned long x)
{
    return x * 1000003 + 9;
}

TRACED unsigned long dispatch(unsigned long x, step *next)
{
    return next(x * 1000033 + 5);
}
TRACED unsigned long second(unsigned long x, step *next)
{
    return dispatch(x * 1000037 + 3, next);
}
TRACED unsigned long first(unsigned long x, step *next)
{
    return second(x * 1000039 + 1, next);
}

int main(void)
{
    unsigned long value = 1;
    for (int i = 0; i < 1000; i++)
        value = last(first(value, i % 2 ? last : untraced));
    printf("value %lx\n", value);
}
