#include "collector/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/sources/branches/filter.h"
#include "collector/sources/heap/allocators.h"
#include "collector/system/file.h"
#include "collector/system/syscall.h"
#include "common/base/ascii.h"
#include "common/base/quantity.h"
#include "common/base/signal_name.h"
#include "common/format/files.h"

enum { SECOND_NS = 1000000000, SMALLEST_BUDGET = 256 << 10 };

Settings settings;

const char *settings_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return (*environment)[length + 1] ? *environment + length + 1 : NULL;
    return NULL;
}

static bool read_configuration(const char *text)
{
    // A name that is no file here may be that of a shipped configuration.
    bool is_shipped =
        !strchr(text, '/') && sys_call(SYS_faccessat, AT_FDCWD, text, F_OK) == -ENOENT;
    settings.configuration = is_shipped ? strdup(text) : file_absolute_path(text);
    return settings.configuration;
}

static bool read_folder(const char *text)
{
    settings.folder = file_absolute_path(text);
    return settings.folder;
}

static bool read_token(const char *text)
{
    settings.session_token = strdup(text);
    return settings.session_token;
}

static bool read_format(const char *text)
{
    static const char *const names[] = {[RECORD_FORMAT_TEXT] = "text",
                                        [RECORD_FORMAT_BINARY] = "binary",
                                        [RECORD_FORMAT_STATS] = "stats"};
    for (settings.format = 0; settings.format < sizeof names / sizeof *names; settings.format++)
        if (ascii_is_word(text, names[settings.format]))
            return true;
    return false;
}

static bool read_limit(const char *text)
{
    return quantity_parse_count(text, &settings.limit);
}

static bool read_min_duration(const char *text)
{
    return quantity_parse_duration(text, 0, &settings.min_duration_ns);
}

static bool read_max_size(const char *text)
{
    return quantity_parse_size(text, &settings.max_size) && settings.max_size >= SMALLEST_BUDGET;
}

static bool read_time_limit(const char *text, uint64_t *ns)
{
    if (!quantity_parse_duration(text, SECOND_NS, ns))
        return false;
    if (*ns == 0)
        *ns = UNLIMITED;
    return true;
}

static bool read_duration(const char *text)
{
    return read_time_limit(text, &settings.duration_ns);
}

static bool read_timeout(const char *text)
{
    return read_time_limit(text, &settings.timeout_ns);
}

static bool read_signal(const char *text)
{
    return signal_name_parse(text, &settings.signal);
}

static bool read_paused(const char *text)
{
    return quantity_parse_switch(text, &settings.paused);
}

static bool read_verbose(const char *text)
{
    return quantity_parse_switch(text, &settings.verbose);
}

static bool read_clock(const char *text)
{
    settings.system_clock = ascii_is_word(text, "system");
    return settings.system_clock || ascii_is_word(text, "auto");
}

static bool read_sample_rate(const char *text)
{
    enum { HIGHEST_RATE = 20000 };
    uint64_t rate;
    if (!quantity_parse_count(text, &rate) || rate > HIGHEST_RATE)
        return false;
    settings.sample_period_ns = rate ? SECOND_NS / rate : 0;
    return true;
}

static bool read_sample_clock(const char *text)
{
    settings.samples_by_timer = ascii_is_word(text, "timer");
    return settings.samples_by_timer || ascii_is_word(text, "auto");
}

static bool read_heap_interval(const char *text)
{
    return quantity_parse_size(text, &settings.heap_interval) &&
           settings.heap_interval <= (uint64_t)1 << 30;
}

static bool read_heap_functions(const char *text)
{
    settings.heap_functions = allocators_are_well_listed(text) ? strdup(text) : NULL;
    return settings.heap_functions;
}

static bool read_branches(const char *text)
{
    return branch_filter_parse(text, &settings.branch_filter, &settings.counts_edges);
}

static const struct {
    const char *name;
    bool (*read)(const char *text);
    const char *expected;
} variables[] = {
    {"RECORD_CONF", read_configuration, "a path that can be made absolute"},
    {"RECORD_OUT_DIR", read_folder, "a path that can be made absolute"},
    {"RECORD_SESSION", read_token, "the value that the collector gave it"},
    {"RECORD_FORMAT", read_format, "text, binary or stats"},
    {"RECORD_FUNC_LIMIT", read_limit, "a number of records"},
    {"RECORD_MIN_DURATION", read_min_duration, "a time with its unit, such as 50us"},
    {"RECORD_MAX_SIZE", read_max_size, "a size of at least 256K, such as 2G"},
    {"RECORD_DURATION", read_duration, "a time, such as 30s"},
    {"RECORD_TIMEOUT", read_timeout, "a number of seconds"},
    {"RECORD_SIGNAL", read_signal, "a signal that can be caught, such as USR1 or RTMIN+2"},
    {"RECORD_PAUSED", read_paused, "0 or 1"},
    {"RECORD_VERBOSE", read_verbose, "0 or 1"},
    {"RECORD_CLOCK", read_clock, "auto or system"},
    {"RECORD_SAMPLE", read_sample_rate, "samples per second up to 20000, such as 999"},
    {"RECORD_SAMPLE_CLOCK", read_sample_clock, "auto or timer"},
    {"RECORD_HEAP", read_heap_interval, "the mean bytes between samples up to 1G, such as 512K"},
    {"RECORD_HEAP_FUNCTIONS", read_heap_functions, "a list such as pool_get:alloc:2,pool_put:free"},
    {"RECORD_BRANCHES", read_branches, "calls, or a filter of perf record -j, such as any,u"},
};

bool settings_read(char *const *environment, bool is_in_memory, Problem *problem)
{
    free((char *)settings.configuration);
    free((char *)settings.folder);
    free((char *)settings.session_token);
    free((char *)settings.heap_functions);
    settings = (Settings){.limit = UNLIMITED,
                          .max_size = UNLIMITED,
                          .duration_ns = UNLIMITED,
                          .timeout_ns = UNLIMITED};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *text = settings_variable(environment, variables[i].name);
        if (text && !variables[i].read(text))
            return problem_set(problem, "%s=%s: expected %s", variables[i].name, text,
                               variables[i].expected);
    }
    if (is_in_memory) {
        free((char *)settings.folder);
        settings.folder = NULL;
        settings.format = RECORD_FORMAT_STATS;
    } else if (!settings.folder && !read_folder(DEFAULT_RECORDING)) {
        return problem_set(problem, "the current folder has no path; set RECORD_OUT_DIR");
    }
    return true;
}
