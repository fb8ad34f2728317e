// A variadic function gets its integers and doubles, in registers and on the stack.
// trace: add_up
// expect: add_up=1000
#include <stdarg.h>
#include <stdio.h>

__attribute__((noipa)) double add_up(int pairs, ...)
{
    va_list arguments;
    va_start(arguments, pairs);
    double total = 0;
    while (pairs--) {
        total = total * 3 + va_arg(arguments, int);
        total = total * 5 + va_arg(arguments, double);
    }
    va_end(arguments);
    return total;
}

int main(void)
{
    double total = 0;
    for (int i = 0; i < 1000; i++)
        total += add_up(10, i, .5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 6.5, 7, 7.5, 8, 8.5,
                        9, i * .25);
    printf("total %a\n", total);
}
