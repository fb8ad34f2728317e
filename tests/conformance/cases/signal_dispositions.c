// The program finds no handler, blocked signal, alternate stack or thread that it did not make.
// qemu: no
// trace: advance
// expect: advance=100000
#include <signal.h>
#include <stdio.h>
#include <string.h>

__attribute__((noipa)) unsigned long advance(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}

int main(void)
{
    unsigned long value = 1;
    for (int i = 0; i < 100000; i++)
        value = advance(value);
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "SigBlk", 6) || !strncmp(line, "SigIgn", 6) ||
            !strncmp(line, "SigCgt", 6) || !strncmp(line, "Threads", 7))
            fputs(line, stdout);
    fclose(status);
    stack_t alternate;
    sigaltstack(NULL, &alternate);
    printf("value %lx alternate stack %d\n", value, alternate.ss_flags);
}
