// Functions that dispatch through a switch table or a computed goto are traced like any other.
// flags: -O2 --param=case-values-threshold=4
// trace: by_switch by_label
// expect: by_switch=1000 by_label=1000
#include <stdio.h>

#define TRACED __attribute__((noipa))

TRACED unsigned long by_switch(unsigned operation, unsigned long x)
{
    switch (operation) {
    case 0:
        return x + 11;
    case 1:
        return x * 13;
    case 2:
        return x ^ 0x5a5a;
    case 3:
        return x - (x >> 3);
    case 4:
        return ~x;
    case 5:
        return x << 7 | x >> 57;
    case 6:
        return x * x + 1;
    default:
        return x + operation;
    }
}

TRACED unsigned long by_label(const unsigned char *program, unsigned long x)
{
    static const void *const labels[] = {&&stop, &&add, &&multiply};
    goto *labels[*program++];
add:
    x += 17;
    goto *labels[*program++];
multiply:
    x *= 19;
    goto *labels[*program++];
stop:
    return x;
}

int main(void)
{
    static const unsigned char program[] = {1, 2, 2, 1, 0};
    unsigned long value = 1;
    for (unsigned i = 0; i < 1000; i++)
        value = by_label(program + i % 5, by_switch(i % 9, value));
    printf("value %lx\n", value);
}
