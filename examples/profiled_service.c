// A service that profiles itself when asked over HTTP, on loopback.
//
//   cc -O2 -pthread profiled_service.c $(pkg-config --cflags --libs librecord) -o service
//   ./service 8080 &
//   curl 'http://127.0.0.1:8080/latency?seconds=2'
//   curl 'http://127.0.0.1:8080/hotspots?seconds=2'
//
// It also runs where librecord is not installed, and then answers 501.
#include <arpa/inet.h>
#include <inttypes.h>
#include <pthread.h>
#include <record.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { ORDERS = 2000, MOST_SECONDS = 60 };

// The service's own work.

static int prices[ORDERS];

static int compare_prices(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

__attribute__((noinline)) static void shop_receive_orders(void)
{
    for (int i = 0; i < ORDERS; i++)
        prices[i] = (int)(random() % 10000);
}

__attribute__((noinline)) static void shop_rank_orders(void)
{
    qsort(prices, ORDERS, sizeof *prices, compare_prices);
}

static void *run_shop(void *unused)
{
    for (;; usleep(2000)) {
        RECORD_SPAN("batch");
        shop_receive_orders();
        shop_rank_orders();
    }
    return unused;
}

// Its profiles.

static void begin_answer(FILE *client, const char *status)
{
    fprintf(client, "HTTP/1.0 %s\r\nContent-Type: text/plain\r\n\r\n", status);
}

static int print_latencies(FILE *client)
{
    RecordStatistics *statistics;
    int result = record_statistics_read(&statistics);
    if (result != 0)
        return result;
    begin_answer(client, "200 OK");
    fprintf(client, "%-24s %8s %10s %10s %10s\n", "function", "count", "p50_ns", "p99_ns",
            "max_ns");
    for (size_t i = 0; i < statistics->count; i++) {
        const RecordFunction *row = statistics->functions[i];
        fprintf(client, "%-24s %8" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 "\n", row->name,
                row->count, row->p50_ns, row->p99_ns, row->max_ns);
    }
    record_statistics_free(statistics);
    return 0;
}

// As folded stacks, which flame graph tools read.
static int print_hotspots(FILE *client)
{
    RecordProfile *profile;
    int result = record_profile_read(RECORD_SOURCE_SAMPLES, &profile);
    if (result != 0)
        return result;
    begin_answer(client, "200 OK");
    for (size_t i = 0; i < profile->count; i++) {
        const RecordStack *stack = profile->stacks[i];
        for (size_t depth = stack->depth; depth--;) {
            const char *name = stack->frames[depth].function;
            fprintf(client, "%s%c", *name ? name : "?", depth ? ';' : ' ');
        }
        fprintf(client, "%" PRIu64 "\n", stack->cpu_ns);
    }
    record_profile_free(profile);
    return 0;
}

static void profile_for(double seconds, const RecordOptions *options, int (*print)(FILE *),
                        FILE *client)
{
    RecordError error;
    int result = record_start(options, &error);
    if (result == 0) {
        usleep((useconds_t)(seconds * 1e6));
        record_stop();
        result = print(client);
        snprintf(error.message, sizeof error.message, "%s", strerror(-result));
    }
    if (result != 0) {
        begin_answer(client, result == -ENOSYS  ? "501 Not Implemented"
                             : result == -EBUSY ? "409 Conflict"
                                                : "500 Internal Server Error");
        fprintf(client, "%s\n", error.message);
    }
}

static void answer(const char *request, FILE *client)
{
    static const char *const sampling[] = {"RECORD_SAMPLE=999", NULL};
    RecordOptions options = record_options();
    char page[16] = "";
    double seconds = 0;
    int fields = sscanf(request, "GET /%15[a-z]?seconds=%lf", page, &seconds);
    if (strcmp(page, "latency") != 0 && strcmp(page, "hotspots") != 0) {
        begin_answer(client, "404 Not Found");
        fprintf(client, "try /latency?seconds=2 or /hotspots?seconds=2\n");
    } else if (fields != 2 || !(seconds > 0 && seconds <= MOST_SECONDS)) {
        begin_answer(client, "400 Bad Request");
        fprintf(client, "seconds must be above 0, and at most %d\n", MOST_SECONDS);
    } else if (strcmp(page, "latency") == 0) {
        options.configuration_text = "shop_*";
        profile_for(seconds, &options, print_latencies, client);
    } else {
        options.variables = sampling;
        profile_for(seconds, &options, print_hotspots, client);
    }
}

// One request at a time, so nobody starts a recording between another's stop and its reading.
static void serve(int connection)
{
    char request[4096] = "";
    size_t size = 0;
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){5, 0},
               sizeof(struct timeval));
    for (ssize_t count; !strstr(request, "\r\n\r\n") &&
                        (count = read(connection, request + size, sizeof request - 1 - size)) > 0;)
        size += count;
    FILE *client = fdopen(connection, "w");
    if (client) {
        answer(request, client);
        fclose(client);
    } else {
        close(connection);
    }
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(argc > 1 ? strtol(argv[1], NULL, 10) : 0),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 16) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        perror("cannot listen");
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);
    pthread_t shop;
    pthread_create(&shop, NULL, run_shop, NULL);
    printf("http://127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
    for (;;) {
        int connection = accept(listener, NULL, NULL);
        if (connection >= 0)
            serve(connection);
    }
}
