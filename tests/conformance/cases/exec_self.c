// A program execs itself twice and then spawns itself, and the calls of every generation are counted.
// trace: advance restart
// expect: advance=1000
// qemu: no
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

extern char **environ;

TRACED unsigned long advance(unsigned long x)
{
    return x * 6364136223846793005UL + 1;
}

TRACED void restart(char *program, int generation, unsigned long value)
{
    char generation_text[16], value_text[32];
    char *arguments[] = {program, generation_text, value_text, NULL};
    pid_t child;
    int status = 1;
    snprintf(generation_text, sizeof generation_text, "%d", generation);
    snprintf(value_text, sizeof value_text, "%lu", value);
    if (generation < 4)
        execv(program, arguments);
    else if (posix_spawn(&child, program, NULL, NULL, arguments, environ) == 0)
        waitpid(child, &status, 0);
    exit(status != 0);
}

int main(int argc, char **argv)
{
    int generation = argc == 3 ? atoi(argv[1]) : 1;
    unsigned long value = argc == 3 ? strtoul(argv[2], NULL, 10) : 1;
    for (int i = 0; i < 100 * generation; i++)
        value = advance(value);
    printf("generation %d value %lx\n", generation, value);
    fflush(stdout);
    if (generation < 4)
        restart(argv[0], generation + 1, value);
}
