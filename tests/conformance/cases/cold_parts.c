// A function split into a hot and a cold part is counted once per call, whichever part it runs.
// flags: -O2 -freorder-blocks-and-partition
// trace: validate complain
// expect: validate=1000 complain=200
#include <stdio.h>

#define TRACED __attribute__((noipa))

static unsigned long complaints;

__attribute__((cold)) TRACED void complain(unsigned long x)
{
    complaints = complaints * 31 + x;
}

TRACED unsigned long validate(unsigned long x, unsigned long total)
{
    if (x % 10 == 0) {
        complain(x);
        total ^= complaints;
        complain(total);
        x += 3;
    }
    return total * 1000003 + x;
}

int main(void)
{
    unsigned long total = 0;
    for (unsigned long i = 0; i < 1000; i++)
        total = validate(i, total);
    printf("total %lx complaints %lx\n", total, complaints);
}
