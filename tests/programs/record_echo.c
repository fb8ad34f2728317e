// Shows what a command gets from its launcher. With "wait" it prints each signal until SIGTERM;
// else it copies stdin, prints its arguments and exits with their count.
#include <signal.h>
#include <stdio.h>
#include <string.h>

__attribute__((noinline)) int echo_word(const char *word)
{
    return printf("%s\n", word);
}

static int report_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    echo_word("ready");
    for (int number = 0; sigwait(&signals, &number) == 0 && number != SIGTERM;)
        echo_word(strsignal(number));
    return 9;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "wait") == 0)
        return report_signals();
    for (int c; (c = getchar()) != EOF;)
        putchar(c);
    for (int i = 1; i < argc; i++)
        echo_word(argv[i]);
    return argc - 1;
}
