// System calls that wait for good. SIGUSR1 must end each, and nothing else may.
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "live_check.h"

enum { FOREVER_S = 1000 };

static _Thread_local volatile sig_atomic_t was_signalled;

static void note_signal(int number)
{
    was_signalled = number;
}

static int silent_socket(void)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    return pair[0];
}

static long in_read(void)
{
    return read(silent_socket(), &(char){0}, 1);
}

static long in_timed_recv(void)
{
    int socket = silent_socket();
    struct timeval limit = {FOREVER_S, 0};
    CHECK(setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    return recv(socket, &(char){0}, 1, 0);
}

static long in_write(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    static const char page[4096];
    long result;
    while ((result = write(ends[1], page, sizeof page)) == sizeof page)
        continue;
    return result;
}

static long in_accept(void)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(listen(listener, 1) == 0);
    return accept(listener, NULL, NULL);
}

static long in_nanosleep(void)
{
    return nanosleep(&(struct timespec){FOREVER_S, 0}, NULL);
}

static long in_poll(void)
{
    return poll(&(struct pollfd){silent_socket(), POLLIN, 0}, 1, FOREVER_S * 1000);
}

static long in_select(void)
{
    return select(0, NULL, NULL, NULL, &(struct timeval){FOREVER_S, 0});
}

static long in_epoll(void)
{
    return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
}

static long in_semaphore(void)
{
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    return sem_timedwait(&semaphore, &(struct timespec){time(NULL) + FOREVER_S, 0});
}

static long in_futex(void)
{
    return syscall(SYS_futex, &(int){0}, 0, 0, &(struct timespec){FOREVER_S, 0});
}

static long in_pause(void)
{
    return pause();
}

static long in_sigtimedwait(void)
{
    sigset_t none;
    sigemptyset(&none);
    return sigtimedwait(&none, NULL, &(struct timespec){FOREVER_S, 0});
}

// The call swaps the signal mask, which must be swapped back.
static long in_sigsuspend(void)
{
    sigset_t own, none, after;
    sigemptyset(&none);
    sigemptyset(&own);
    sigaddset(&own, SIGUSR1);
    sigprocmask(SIG_BLOCK, &own, NULL);
    long result = sigsuspend(&none);
    sigprocmask(SIG_BLOCK, NULL, &after);
    CHECK(sigismember(&after, SIGUSR1) && !sigismember(&after, SIGUSR2));
    return result;
}

typedef struct {
    const char *name;
    long (*wait)(void);
} WaitCase;

static const WaitCase wait_cases[] = {
    {"read", in_read},
    {"timed_recv", in_timed_recv},
    {"write", in_write},
    {"accept", in_accept},
    {"nanosleep", in_nanosleep},
    {"poll", in_poll},
    {"select", in_select},
    {"epoll", in_epoll},
    {"semaphore", in_semaphore},
    {"futex", in_futex},
    {"pause", in_pause},
    {"sigtimedwait", in_sigtimedwait},
    {"sigsuspend", in_sigsuspend},
};
enum { WAIT_CASES = sizeof wait_cases / sizeof *wait_cases };

static void *run_wait(void *argument)
{
    const WaitCase *chosen = argument;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal}, NULL);
    long result = chosen->wait();
    if (result != -1 || errno != EINTR || !was_signalled) {
        fprintf(stderr, "%s returned %ld, errno %d\n", chosen->name, result, errno);
        abort();
    }
    return NULL;
}
