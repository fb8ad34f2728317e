// Tracing an alias counts calls made under every name, and asking for two names of one function is harmless.
// trace: public_name twin_one twin_two
// expect: public_name=3000
#include <stdio.h>

#define TRACED __attribute__((noipa))

TRACED unsigned long internal_name(unsigned long x)
{
    return x * 1000003 + 7;
}
unsigned long public_name(unsigned long x) __attribute__((alias("internal_name")));
unsigned long weak_name(unsigned long x) __attribute__((weak, alias("internal_name")));

TRACED unsigned long twin_one(unsigned long x)
{
    return x * 1000033 + 9;
}
unsigned long twin_two(unsigned long x) __attribute__((alias("twin_one")));

int main(void)
{
    unsigned long value = 1;
    for (int i = 0; i < 1000; i++) {
        value = weak_name(public_name(internal_name(value)));
        value = twin_two(twin_one(value));
    }
    printf("value %lx\n", value);
}
