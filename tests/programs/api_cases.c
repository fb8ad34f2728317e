// api_cases CASE [FOLDER]: uses the C API, and aborts at a wrong answer.
#include <pthread.h>
#include <record.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "live_waits.h"

#define OPAQUE __attribute__((noipa))
#define VARIABLES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *folder;

OPAQUE long api_step(long n)
{
    return 3 * n + 1000003;
}

OPAQUE void api_nap(long us)
{
    CHECK(usleep(us) == 0);
}

static void steps(long count)
{
    for (long i = 0; i < count; i++)
        CHECK(api_step(i) == 3 * i + 1000003);
}

static int try_start(const char *configuration, const char *const *variables, RecordError *error)
{
    RecordOptions options = record_options();
    options.configuration_text = configuration;
    options.variables = variables;
    options.folder = folder;
    return record_start(&options, error);
}

static void start(const char *configuration, const char *const *variables)
{
    RecordError error;
    if (try_start(configuration, variables, &error) != 0) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
}

// Its name is gone. All 0 if it was not called.
static RecordFunction look_up(const char *name)
{
    RecordStatistics *statistics;
    RecordFunction found = {0};
    CHECK(record_statistics_read(&statistics) == 0);
    for (size_t i = 0; i < statistics->count; i++) {
        CHECK(i == 0 ||
              statistics->functions[i - 1]->total_ns >= statistics->functions[i]->total_ns);
        if (strcmp(statistics->functions[i]->name, name) == 0)
            found = *statistics->functions[i];
    }
    record_statistics_free(statistics);
    return found;
}

static void control(void)
{
    RecordStatistics *statistics;
    uint64_t digest = code_digest();
    CHECK(record_is_available());
    CHECK(record_stop() == -ESRCH && record_pause() == -ESRCH && record_resume() == -ESRCH);
    CHECK(record_statistics_read(&statistics) == -ESRCH && !statistics);
    steps(1);
    errno = EDOM;
    start("api_step", NULL);
    CHECK(errno == EDOM && code_digest() != digest);
    CHECK(try_start("api_nap", NULL, NULL) == -EBUSY);
    steps(10);
    CHECK(record_pause() == 0 && record_pause() == 0);
    steps(100);
    CHECK(record_resume() == 0);
    steps(1000);
    if (folder)
        CHECK(record_statistics_read(&statistics) == -ENOTSUP);
    else
        CHECK(look_up("api_step").count == 1010);
    CHECK(record_stop() == 0 && errno == EDOM && code_digest() == digest);
    steps(10000);
    CHECK(record_stop() == -ESRCH && (folder || look_up("api_step").count == 1010));
}

static void by_path(void)
{
    RecordOptions options = record_options();
    options.configuration_path = "chosen.conf";
    options.folder = folder;
    options.variables = VARIABLES("RECORD_PAUSED=1", "RECORD_FORMAT=binary");
    CHECK(record_start(&options, NULL) == 0);
    steps(5);
    CHECK(record_resume() == 0);
    steps(7);
    // The recording is left to the end of the process.
}

static void statistics(void)
{
    start("api_nap", VARIABLES("RECORD_FORMAT=stats"));
    for (int i = 0; i < 200; i++)
        api_nap(i * i / 16);
    CHECK(record_stop() == 0);
    RecordFunction f = look_up("api_nap");
    printf("%lu %lu %lu %lu %lu %lu %lu %lu %lu\n", f.count, f.total_ns, f.min_ns, f.max_ns,
           f.p50_ns, f.p75_ns, f.p90_ns, f.p99_ns, f.p999_ns);
}

static void tell_fault(const RecordOptions *options)
{
    RecordError error;
    CHECK(record_start(options, &error) == -EINVAL && record_stop() == -ESRCH);
    puts(error.message);
}

static void faults(void)
{
    size_t size = sizeof(RecordOptions);
    tell_fault(NULL);
    tell_fault(&(RecordOptions){0});
    tell_fault(&(RecordOptions){size, "a.conf", "main"});
    tell_fault(&(RecordOptions){size, "absent.conf"});
    tell_fault(&(RecordOptions){size, NULL, "[a]\nmodul = x"});
    tell_fault(&(RecordOptions){size, .folder = "/dev/null/x"});
    tell_fault(&(RecordOptions){size, .folder = ""});
    tell_fault(&(RecordOptions){size, .variables = VARIABLES("FORMAT=text")});
    tell_fault(&(RecordOptions){size, .variables = VARIABLES("RECORD_FORMAT=xml")});
    struct {
        RecordOptions known;
        long added;
    } later = {{sizeof later}, 1};
    tell_fault(&later.known);
    later.added = 0;
    CHECK(record_start(&later.known, NULL) == 0 && record_stop() == 0);
}

static void *end_span(void *span)
{
    record_span_end(span);
    return NULL;
}

static void spans(void)
{
    RecordSpan early = record_span_begin("early");
    start("api_step", NULL);
    record_span_end(&early);
    for (int i = 0; i < 3; i++) {
        RECORD_SPAN("frame");
        char name[16];
        snprintf(name, sizeof name, "level %d", i % 2);
        RECORD_SPAN(name);
        steps(2);
        CHECK(usleep(1000) == 0);
    }
    RecordSpan handed = record_span_begin("handed");
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, end_span, &handed) == 0 && pthread_join(thread, NULL) == 0);
    record_span_end(&handed);
    record_pause();
    RecordSpan paused = record_span_begin("paused");
    record_resume();
    record_span_end(&paused);
    RecordSpan late = record_span_begin("late");
    CHECK(record_stop() == 0);
    if (folder)
        return;
    CHECK(look_up("frame").count == 3 && look_up("frame").min_ns >= 990000);
    CHECK(look_up("level 0").count == 2 && look_up("handed").count == 1);
    CHECK(!look_up("early").count && !look_up("paused").count);
    start(NULL, NULL);
    record_span_end(&late);
    CHECK(!look_up("late").count && !look_up("frame").count);
}

enum { THREADS = 4 };

static void run_threads(void *(*routine)(void *))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, routine, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static void *count_and_read(void *unused)
{
    for (uint64_t round = 1; round <= 100; round++) {
        RECORD_SPAN("round");
        steps(100);
        CHECK(look_up("api_step").count >= 100 * round - THREADS);
    }
    return unused;
}

static void counting_threads(void)
{
    start("api_step", NULL);
    run_threads(count_and_read);
    CHECK(look_up("api_step").count == THREADS * 10000 && look_up("round").count == THREADS * 100);
}

static atomic_int started_count, stopped_count;

static void *contend(void *unused)
{
    for (int round = 0; round < 25; round++) {
        RECORD_SPAN("round");
        int result = try_start("api_*\nmalloc", VARIABLES("RECORD_SAMPLE=999"), NULL);
        CHECK(result == 0 || result == -EBUSY);
        started_count += result == 0;
        steps(1000);
        result = round % 2 ? record_pause() : record_resume();
        CHECK(result == 0 || result == -ESRCH);
        dlclose(dlopen("libm.so.6", RTLD_NOW));
        result = record_stop();
        CHECK(result == 0 || result == -ESRCH);
        stopped_count += result == 0;
    }
    return unused;
}

static void contending_threads(void)
{
    uint64_t digest = code_digest();
    run_threads(contend);
    CHECK(started_count > 0 && started_count == stopped_count && code_digest() == digest);
    // glibc's own use of our signal still works.
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, (void *(*)(void *))pause, NULL) == 0);
    CHECK(setuid(getuid()) == 0);
}

static volatile sig_atomic_t alarms;

static void on_alarm(int number)
{
    RECORD_SPAN(alarms % 2 ? "odd" : "even");
    CHECK(number && record_resume() == 0);
    alarms++;
}

static void in_handlers(void)
{
    start(NULL, NULL);
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    uint64_t rounds = 0;
    for (; alarms < 50; rounds++) {
        RECORD_SPAN("round");
    }
    signal(SIGALRM, SIG_IGN);
    CHECK(look_up("round").count == rounds);
    CHECK(look_up("odd").count + look_up("even").count == (uint64_t)alarms);
}

static atomic_int waiter_ids[WAIT_CASES];

static void *wait_in_case(void *index)
{
    waiter_ids[(long)index] = gettid();
    return run_wait((void *)&wait_cases[(long)index]);
}

static void await_sleep(const atomic_int *tid)
{
    for (char line[256] = ""; !strstr(line, ") S "); usleep(2000)) {
        snprintf(line, sizeof line, "/proc/self/task/%d/stat", *tid);
        FILE *file = fopen(line, "r");
        CHECK(!file || (fgets(line, sizeof line, file) && fclose(file) == 0));
    }
}

static void *sleep_for_a_second(void *is_done)
{
    CHECK(usleep(1000000) == 0);
    *(atomic_int *)is_done = 1;
    return NULL;
}

static void waits(void)
{
    pthread_t threads[WAIT_CASES], sleeper, cancelled;
    CHECK(pthread_create(&cancelled, NULL, run_wait, &(WaitCase){"cancelled", in_nanosleep}) == 0);
    for (long i = 0; i < WAIT_CASES; i++) {
        CHECK(pthread_create(&threads[i], NULL, wait_in_case, (void *)i) == 0);
        await_sleep(&waiter_ids[i]);
    }
    // If each halt made the sleep begin anew, it would never end.
    atomic_int is_done = 0;
    CHECK(pthread_create(&sleeper, NULL, sleep_for_a_second, &is_done) == 0);
    while (!is_done) {
        start("api_step\nread\nnanosleep", NULL);
        CHECK(record_stop() == 0 && usleep(10000) == 0);
    }
    for (int i = 0; i < WAIT_CASES; i++) {
        await_sleep(&waiter_ids[i]);
        CHECK(pthread_kill(threads[i], SIGUSR1) == 0 && pthread_join(threads[i], NULL) == 0);
    }
    void *result;
    CHECK(pthread_cancel(cancelled) == 0 && pthread_join(cancelled, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);
}

static void forking(void)
{
    uint64_t digest = code_digest();
    start("api_step", NULL);
    steps(1);
    if (fork() == 0) {
        steps(10);
        CHECK(record_stop() == -ESRCH);
        start("api_step", NULL);
        steps(100);
        CHECK(record_stop() == 0 && look_up("api_step").count == 100 && code_digest() == digest);
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0 && look_up("api_step").count == 1);
}

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

// Returns the CPU time that it took. A virtual machine may charge it for time in which it did not
// run, which does not count towards `ms`.
OPAQUE double api_burn(double ms)
{
    double start = cpu_ms(), last = start;
    while (ms > 0) {
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("");
        double now = cpu_ms();
        ms -= now - last < 2 ? now - last : 2;
        last = now;
    }
    return last - start;
}

static void *volatile last_block;

OPAQUE void api_keep(void)
{
    last_block = malloc(1000);
}

OPAQUE void api_drop(void)
{
    last_block = malloc(100);
    free(last_block);
}

static void print_profile(const char *title, RecordSource source)
{
    RecordProfile *profile;
    CHECK(record_profile_read(source, &profile) == 0 && !profile->lost);
    for (size_t i = 0; i < profile->count; i++) {
        const RecordStack *stack = profile->stacks[i];
        printf("%s %lu %lu %lu %lu %lu %s ", title, stack->count, stack->cpu_ns, stack->bytes,
               stack->in_use_count, stack->in_use_bytes, stack->frames[stack->depth - 1].module);
        for (size_t j = 0; j < stack->depth; j++)
            printf("%s;", stack->frames[j].function);
        puts("");
    }
    record_profile_free(profile);
}

OPAQUE void sources(void)
{
    RecordProfile *profile;
    CHECK(record_profile_read(RECORD_SOURCE_HEAP, &profile) == -ESRCH);
    CHECK(record_profile_read((RecordSource)3, &profile) == -EINVAL);
    start(NULL, VARIABLES("RECORD_SAMPLE=999"));
    api_burn(50);
    CHECK(record_profile_read(RECORD_SOURCE_HEAP, &profile) == -ESRCH && record_stop() == 0);

    start("api_step", VARIABLES("RECORD_SAMPLE=999", "RECORD_HEAP=2K", "RECORD_BRANCHES=calls"));
    printf("%f\n", api_burn(300));
    steps(25);
    print_profile("running", RECORD_SOURCE_BRANCHES);
    print_profile("running-samples", RECORD_SOURCE_SAMPLES);
    steps(25);
    for (int i = 0; i < 10000; i++)
        api_keep();
    for (int i = 0; i < 100000; i++)
        api_drop();
    CHECK(record_stop() == 0);
    api_burn(50);
    print_profile("samples", RECORD_SOURCE_SAMPLES);
    print_profile("heap", RECORD_SOURCE_HEAP);
    print_profile("branches", RECORD_SOURCE_BRANCHES);
}

static void preloaded(void)
{
    CHECK(try_start("api_nap", NULL, NULL) == -EBUSY);
    steps(1);
    CHECK(record_resume() == 0);
    {
        RECORD_SPAN("inside");
        steps(2);
    }
    CHECK(record_stop() == 0);
    steps(4);
}

static void absent(void)
{
    RecordError error;
    RecordStatistics *statistics;
    RecordProfile *profile;
    RECORD_SPAN("nothing");
    CHECK(!record_is_available() && try_start("api_step", NULL, &error) == -ENOSYS);
    CHECK(record_pause() == -ENOSYS && record_resume() == -ENOSYS && record_stop() == -ENOSYS);
    CHECK(record_statistics_read(&statistics) == -ENOSYS && !statistics);
    CHECK(record_profile_read(RECORD_SOURCE_HEAP, &profile) == -ENOSYS && !profile);
    record_statistics_free(statistics);
    record_profile_free(profile);
    CHECK(!dlerror());
    puts(error.message);
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"control", control},
    {"by_path", by_path},
    {"statistics", statistics},
    {"faults", faults},
    {"spans", spans},
    {"counting_threads", counting_threads},
    {"contending_threads", contending_threads},
    {"in_handlers", in_handlers},
    {"waits", waits},
    {"forking", forking},
    {"sources", sources},
    {"preloaded", preloaded},
    {"absent", absent},
};

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    folder = argv[2];
    size_t i = 0;
    while (strcmp(cases[i].name, argv[1]) != 0)
        CHECK(++i < sizeof cases / sizeof *cases);
    cases[i].run();
    return 0;
}
