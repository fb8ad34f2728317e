// A few calls of `serve` send their request in two writes. Nagle's algorithm holds the second back
// until the first is acknowledged, which the peer delays.
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIZE = 64, CALLS = 400, PERIOD = 80 };

static int listener, client;

static void *answer(void *unused)
{
    char request[SIZE];
    int peer = accept(listener, NULL, NULL);
    while (recv(peer, request, SIZE, MSG_WAITALL) == SIZE && write(peer, request, 1) == 1) {
    }
    return unused;
}

__attribute__((noipa)) void serve(size_t piece)
{
    char request[SIZE] = {0};
    for (size_t sent = 0; sent < SIZE; sent += piece)
        if (write(client, request, piece) < 0)
            abort();
    if (read(client, request, 1) != 1)
        abort();
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    pthread_t thread;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size) ||
        pthread_create(&thread, NULL, answer, NULL) || connect(client, (void *)&address, size))
        return 1;
    for (int number = 1; number <= CALLS; number++)
        serve(number % PERIOD ? SIZE : SIZE / 2);
    return 0;
}
