// api_cycles CYCLES: starts and stops recordings of changing kinds under a busy workload. Prints
// the growth of its memory in KB, of its mappings and of its descriptors over the second half.
#include <dirent.h>
#include <record.h>
#include <sys/prctl.h>

#include "live_workload.h"

static const char *const configurations[] = {
    "work_*",
    "long work_nap(long ms)\ndouble work_mix(double x, long n)\nwork_slow_entry\nmalloc\nfree",
    "[a]\nfunction = work_*\nfunction = epoll_wait\nusage = yes\ncaller = yes\nlimit = 10",
    "char *work_nap(char *as_text)\nwork_looping_entry\nwork_slow_entry",
};
static const char *const formats[] = {"RECORD_FORMAT=text", "RECORD_FORMAT=binary", NULL};
static const char *const sources[] = {"RECORD_SAMPLE=4999", "RECORD_HEAP=1K",
                                      "RECORD_BRANCHES=calls", "RECORD_PAUSED=1", "RECORD_HEAP=0"};

typedef struct {
    long kilobytes, mappings, descriptors;
} Use;

static Use measure_use(void)
{
    Use use = {0};
    char line[512];
    FILE *file = fopen("/proc/self/smaps", "r");
    for (long kilobytes; fgets(line, sizeof line, file);) {
        if (sscanf(line, "Anonymous: %ld", &kilobytes) == 1) {
            use.kilobytes += kilobytes;
            use.mappings++;
        }
    }
    fclose(file);
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        use.descriptors++;
    closedir(folder);
    return use;
}

static void *use_api(void *unused)
{
    while (!is_over) {
        RECORD_SPAN("reading");
        RecordStatistics *statistics;
        record_statistics_read(&statistics);
        record_statistics_free(statistics);
        RecordProfile *profile;
        record_profile_read(RECORD_SOURCE_SAMPLES, &profile);
        record_profile_free(profile);
        usleep(500);
    }
    return unused;
}

static void run_cycle(int cycle)
{
    const char *variables[] = {"RECORD_MAX_SIZE=4M", sources[cycle % 5], formats[cycle % 3], NULL};
    RecordOptions options = record_options();
    options.configuration_text = configurations[cycle % 4];
    options.variables = variables;
    options.folder = formats[cycle % 3] ? "record.data" : NULL;
    RecordError error;
    if (record_start(&options, &error) != 0) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
    CHECK(work_slow_entry(1) == 2);
    CHECK(usleep(2000) == 0);
    CHECK(record_stop() == 0);
}

int main(int argc, char **argv)
{
    int cycles = argc > 1 ? atoi(argv[1]) : 0;
    // Huge pages would make its memory grow in steps of megabytes.
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    CHECK(record_is_available());
    uint64_t digest = code_digest();
    workload_start();
    pthread_t user;
    pthread_create(&user, NULL, use_api, NULL);
    Use halfway = {0};
    for (int cycle = 0; cycle < cycles; cycle++) {
        if (cycle == cycles / 2)
            halfway = measure_use();
        run_cycle(cycle);
        CHECK(code_digest() == digest);
    }
    Use last = measure_use();
    workload_finish();
    pthread_join(user, NULL);
    printf("%ld %ld %ld\n", last.kilobytes - halfway.kilobytes, last.mappings - halfway.mappings,
           last.descriptors - halfway.descriptors);
    return 0;
}
