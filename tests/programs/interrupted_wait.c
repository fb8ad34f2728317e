// A signal's handler waits while it interrupts a wait. The next wait follows at once.
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/select.h>
#include <unistd.h>

static void wait_a_little(int signal)
{
    (void)signal;
    poll(NULL, 0, 2);
}

int main(void)
{
    signal(SIGALRM, wait_a_little);
    for (int i = 0; i < 5; i++) {
        ualarm(20000, 0);
        poll(NULL, 0, 200);
        select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 5000});
    }
}
