// `middle` has more code on either side of it than a direct branch can span.
#include <stdio.h>

#define TRACED(place) __attribute__((noipa, section(".text.sorted." place)))

__asm__(".section .text.sorted.2, \"ax\"\n.skip 130 << 20\n"
        ".section .text.sorted.4, \"ax\"\n.skip 130 << 20\n.text");

unsigned bias = 77;

TRACED("1") unsigned first(unsigned value)
{
    return value * 31 + bias;
}

TRACED("3") unsigned middle(unsigned value)
{
    return first(value) * 33 + bias;
}

TRACED("5") unsigned last(unsigned value)
{
    return middle(value) * 37 + bias;
}

int main(void)
{
    unsigned value = 1;
    for (int i = 0; i < 100; i++)
        value = last(value);
    printf("%x\n", value);
}
