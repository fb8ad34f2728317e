// A function that looks at its return address sees its caller, also by way of a tail call, and is counted.
// flags: -O2 -rdynamic
// trace: who_calls pass_on ask
// expect: ask=100
// counted: who_calls=200 pass_on=100
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

// Aligned, since -Os would leave the shortest of these no room for a patch.
#define TRACED __attribute__((noipa, aligned(16)))

static const char *volatile answer;

TRACED void who_calls(void)
{
    Dl_info info;
    answer = dladdr(__builtin_return_address(0), &info) && info.dli_sname ? info.dli_sname : "?";
}

TRACED void pass_on(void)
{
    who_calls();
}

TRACED void ask(int prints)
{
    who_calls();
    const char *direct = answer;
    pass_on();
    if (prints)
        printf("%s %s\n", direct, answer);
}

int main(void)
{
    for (int i = 0; i < 100; i++)
        ask(i % 99 == 0);
}
