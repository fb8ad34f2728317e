// A vfork child makes traced calls on its parent's stack and execs from inside one, and the parent carries on.
// trace: launch choose_command become_shell after_child
// expect: launch=20 choose_command=20 after_child=20
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static const char *const commands[] = {"exit 3", "exit 5", "exit 8"};

TRACED const char *choose_command(unsigned round)
{
    return commands[round % 3];
}
TRACED unsigned after_child(unsigned digest, int status)
{
    return digest * 31 + status;
}

TRACED void become_shell(const char *command)
{
    execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(127);
}

TRACED int launch(unsigned round)
{
    int status;
    pid_t child = vfork();
    if (child == 0) {
        become_shell(choose_command(round));
        _exit(126);
    }
    waitpid(child, &status, 0);
    return status;
}

int main(void)
{
    unsigned digest = 0;
    for (unsigned round = 0; round < 20; round++)
        digest = after_child(digest, launch(round));
    printf("digest %x\n", digest);
}
