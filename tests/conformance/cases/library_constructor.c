// Traced calls from a linked library's constructor and destructor are counted.
// flags: -O2 -L. -learly
// lib: libearly.so
// trace: in_constructor in_between in_destructor
// expect: in_constructor=1 in_between=1 in_destructor=1
#include <stdio.h>

#define TRACED __attribute__((noipa))

void in_between(int step);

#ifdef LIB
static int state;

TRACED void in_constructor(int step)
{
    printf("loaded %d\n", state += step);
}
TRACED void in_between(int step)
{
    printf("used %d\n", state += step);
}
TRACED void in_destructor(int step)
{
    printf("unloaded %d\n", state += step);
}

__attribute__((constructor)) static void load(void)
{
    in_constructor(1);
}
__attribute__((destructor)) static void unload(void)
{
    in_destructor(100);
}
#else
int main(void)
{
    in_between(10);
}
#endif
