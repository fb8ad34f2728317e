#include "launcher/options.h"

#include <string.h>

#include "common/base/quantity.h"
#include "common/base/signal_name.h"
#include "common/cli/command.h"
#include "common/format/files.h"

static LaunchOptions options = {
    .searches_libraries = true, .records_arguments = true, .reports = true};

static const GOptionEntry entries[] = {
    {"expr", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.expressions,
     "Choose by regular expressions joined by &; !term must not be found", "EXPR"},
    {"file", 'f', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.files,
     "Choose the names or prototypes in FILE, one a line", "FILE"},
    {"conf", 'c', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.configurations,
     "Use a configuration: your own, or a shipped one such as posix.conf", "CONF"},
    {"pid", 'p', 0, G_OPTION_ARG_INT, &options.pid,
     "Attach to a running process, until --duration is over or Ctrl-C", "PID"},
    {"out-dir", 'o', 0, G_OPTION_ARG_FILENAME, &options.folder,
     "Record into DIR (default: " DEFAULT_RECORDING ")", "DIR"},
    {"module", 'm', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.modules,
     "Also search ELF: a plug-in, or the program behind a wrapper", "ELF"},
    {"no-libs", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options.searches_libraries,
     "Search only the program's own functions and its imports", NULL},
    {"no-args", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options.records_arguments,
     "Do not record arguments, which costs less", NULL},
    {"symfs", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.symbol_folders,
     "Search DIR and its subfolders for symbol files", "DIR"},
    {"debug-file", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.debug_files,
     "Take symbols from FILE, whose build id must match", "FILE"},
    {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &options.duration,
     "Stop recording after TIME, and let the program go on", "TIME"},
    {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &options.timeout, "End the program after TIME",
     "TIME"},
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &options.format, "text (default), binary or stats",
     "FORMAT"},
    {"func-limit", 0, 0, G_OPTION_ARG_FILENAME, &options.func_limit,
     "Write at most N calls of each function and thread", "N"},
    {"min-duration", 0, 0, G_OPTION_ARG_FILENAME, &options.min_duration,
     "Write only calls at least this long, such as 50us", "TIME"},
    {"max-size", 0, 0, G_OPTION_ARG_FILENAME, &options.max_size,
     "Write at most SIZE to disk, such as 2G", "SIZE"},
    {"paused", 0, 0, G_OPTION_ARG_NONE, &options.paused, "Start paused", NULL},
    {"signal", 0, 0, G_OPTION_ARG_FILENAME, &options.signal,
     "Pause and resume on SIGNAL, such as USR1", "SIGNAL"},
    {"sample", 0, 0, G_OPTION_ARG_FILENAME, &options.sample, "Take N stack samples a second", "N"},
    {"heap", 0, 0, G_OPTION_ARG_FILENAME, &options.heap,
     "Sample the heap once in SIZE bytes, on average", "SIZE"},
    {"branches", 0, 0, G_OPTION_ARG_FILENAME, &options.branches,
     "Record branches; FILTER is as for perf record -j", "FILTER"},
    {"verbose", 'v', 0, G_OPTION_ARG_NONE, &options.verbose, "Log what the collector does", NULL},
    {"sort", 's', 0, G_OPTION_ARG_FILENAME, &options.sort, "Sort the report as analyze does",
     "KEYS"},
    {"top_n", 'n', 0, G_OPTION_ARG_FILENAME, &options.top_n, "Report the first N functions", "N"},
    {"no-report", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options.reports,
     "Only record, for analyze to read later", NULL},
    G_OPTION_ENTRY_NULL,
};

static bool is_count(const char *text)
{
    uint64_t count = 0;
    return quantity_parse_count(text, &count);
}

static bool is_size(const char *text)
{
    uint64_t bytes = 0;
    return quantity_parse_size(text, &bytes);
}

static bool is_time_in_seconds(const char *text)
{
    uint64_t ns = 0;
    return quantity_parse_duration(text, 1000000000, &ns);
}

static bool is_time_with_unit(const char *text)
{
    uint64_t ns = 0;
    return quantity_parse_duration(text, 0, &ns);
}

static bool is_signal(const char *text)
{
    int number = 0;
    return signal_name_parse(text, &number);
}

static bool is_format(const char *text)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return g_strv_contains((const char *[]){"text", "binary", "stats", NULL}, lower);
}

// The collector would run the program untraced over a faulty value, which wastes the run.
static const struct {
    const char *name;
    const char *option;
    char **value;
    bool (*is_valid)(const char *); // NULL if only the collector can tell
    const char *expected;
} variables[] = {
    {"RECORD_FUNC_LIMIT", "--func-limit", &options.func_limit, is_count, "a count"},
    {"RECORD_TIMEOUT", "--timeout", &options.timeout, is_time_in_seconds, "a time such as 30s"},
    {"RECORD_DURATION", "--duration", &options.duration, is_time_in_seconds, "a time such as 30s"},
    {"RECORD_FORMAT", "--format", &options.format, is_format, "text, binary or stats"},
    {"RECORD_MIN_DURATION", "--min-duration", &options.min_duration, is_time_with_unit,
     "a time such as 50us"},
    {"RECORD_MAX_SIZE", "--max-size", &options.max_size, is_size, "a size such as 2G"},
    {"RECORD_SIGNAL", "--signal", &options.signal, is_signal, "a signal such as USR1"},
    {"RECORD_SAMPLE", "--sample", &options.sample, is_count, "a count"},
    {"RECORD_HEAP", "--heap", &options.heap, is_size, "a size such as 512K"},
    {"RECORD_BRANCHES", "--branches", &options.branches, NULL, NULL},
};

static char *inherited(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? g_strdup(value) : NULL;
}

static void settle_variables(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        char **value = variables[i].value;
        const char *source = *value ? variables[i].option : variables[i].name;
        if (!*value)
            *value = inherited(variables[i].name);
        if (*value && variables[i].is_valid && !variables[i].is_valid(*value))
            command_usage_error("%s: '%s' is not %s", source, *value, variables[i].expected);
    }
    g_autofree char *folder = options.folder ? options.folder : inherited("RECORD_OUT_DIR");
    g_autofree char *here = g_get_current_dir();
    const char *path = folder ? folder : DEFAULT_RECORDING;
    options.folder = g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(here, path, NULL);

    g_autofree char *configuration = inherited("RECORD_CONF");
    if (configuration && !launch_options_choose_functions(&options))
        options.configurations = g_strdupv((char *[]){configuration, NULL});
}

const LaunchOptions *launch_options_parse(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = command_options_new(
        "-- COMMAND... | -p PID",
        "Runs COMMAND with the chosen functions traced, prints their latencies on stderr, and\n"
        "exits with its status. Functions are searched in the program and its libraries. -e, -f\n"
        "and -c may be repeated, and add up. With -p, traces a running process for a while "
        "instead.",
        "Examples:\n"
        "  record -e 'Parser&parse' -- ./app input.txt\n"
        "  record -c network.conf --min-duration 1ms -- nginx -g 'daemon off;'\n"
        "  record -e '^engine_' -m ./bin/server -- ./start.sh\n"
        "  record -p 1234 -d 10s -e processCommand\n",
        entries);
    // Whatever follows the command's name is the command's.
    g_option_context_set_strict_posix(context, true);
    command_options_parse(context, &argc, &argv);
    options.command = argv + 1;
    settle_variables();

    if (options.pid < 0 || (options.pid && argc >= 2))
        command_usage_error("-p takes the id of a process, and no command");
    if (options.pid && options.timeout)
        command_usage_error("--timeout would end the process; -d says how long to record it");
    if (!options.pid && argc < 2)
        command_usage_error("name a command to run, after --, or a process with -p");
    if (!launch_options_choose_functions(&options) && !options.sample && !options.heap &&
        !options.branches)
        command_usage_error("choose functions with -e, -f or -c, in front of the command");
    if (options.top_n && !is_count(options.top_n))
        command_usage_error("--top_n: '%s' is not a count", options.top_n);
    if (options.paused && !options.signal)
        command_message("without --signal, only the program itself can resume the recording");
    return &options;
}

bool launch_options_choose_functions(const LaunchOptions *given)
{
    return given->expressions || given->files || given->configurations;
}

char **launch_options_export(const LaunchOptions *given, const char *configuration,
                             char **environment)
{
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (*variables[i].value)
            environment =
                g_environ_setenv(environment, variables[i].name, *variables[i].value, true);
    if (given->verbose)
        environment = g_environ_setenv(environment, "RECORD_VERBOSE", "1", true);
    if (given->paused)
        environment = g_environ_setenv(environment, "RECORD_PAUSED", "1", true);
    if (configuration)
        environment = g_environ_setenv(environment, "RECORD_CONF", configuration, true);
    return g_environ_setenv(environment, "RECORD_OUT_DIR", given->folder, true);
}
