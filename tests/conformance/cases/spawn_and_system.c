// posix_spawn, system and popen work from traced frames, and the shells they start add nothing to the output.
// trace: by_spawn by_system by_popen
// expect: by_spawn=10 by_system=10 by_popen=10
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#define TRACED __attribute__((noipa))

extern char **environ;

TRACED int by_spawn(char *command)
{
    char *arguments[] = {"sh", "-c", command, NULL};
    pid_t child;
    int status;
    if (posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ))
        return -1;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

TRACED int by_system(const char *command)
{
    return WEXITSTATUS(system(command));
}

TRACED int by_popen(const char *command)
{
    int bytes = 0;
    FILE *output = popen(command, "r");
    while (fgetc(output) != EOF)
        bytes++;
    return bytes + pclose(output);
}

int main(void)
{
    int spawned = 0, ran = 0, piped = 0;
    for (int i = 0; i < 10; i++) {
        spawned += by_spawn("exit 4");
        ran += by_system("exit 6");
        piped += by_popen("echo twelve | cat");
    }
    printf("spawn %d system %d popen %d\n", spawned, ran, piped);
}
