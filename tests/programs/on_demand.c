// For each number on stdin, calls `work` that often, and then prints how many calls it has made.
// The argument scales how long they take; most are short and a few are long.
#include <stdio.h>
#include <stdlib.h>

void work(long rounds);

__attribute__((noinline)) void work(long rounds)
{
    for (volatile long i = 0; i < rounds; i++)
        continue;
}

int main(int argc, char **argv)
{
    long scale = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    long made = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long count = strtol(line, NULL, 10); count > 0; count--, made++)
            work(scale * (1 + made % 7) * (made % 20 ? 1 : 30));
        printf("%ld\n", made);
        fflush(stdout);
    }
    return 0;
}
