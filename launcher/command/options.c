#include "launcher/command/options.h"

#include "common/base/quantity.h"
#include "common/cli/command.h"
#include "common/cli/sibling.h"
#include "common/format/files.h"
#include "launcher/command/exemptions.h"
#include "launcher/command/span_options.h"
#include "launcher/command/why.h"

static LaunchOptions options = {
    .searches_libraries = true, .records_arguments = true, .reports = true};

static char **pid_lists;

static const GOptionEntry choice_entries[] = {
    {"why", 0, OPTION_ONLY_ONCE, G_OPTION_ARG_FILENAME, &options.why,
     "Find out why the slow calls of this function are slow; auto chooses one", "NAME"},
    {"expr", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.expressions,
     "Choose by regular expressions joined by &; !term must not be found", "EXPR"},
    {"file", 'f', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.files,
     "Choose the names or prototypes in FILE, one a line", "FILE"},
    {"in-file", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.source_files,
     "Choose only functions that these source files define", "GLOB"},
    {"under", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.roots,
     "Choose FUNCTION and all that its code can call", "FUNCTION"},
    {"depth", 0, 0, G_OPTION_ARG_FILENAME, &options.depth, "With --under, go at most N calls deep",
     "N"},
    {"unnamed", 0, 0, G_OPTION_ARG_NONE, &options.takes_unnamed,
     "Also choose functions without a symbol, as module+0x1230", NULL},
    {"probe", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.points,
     "Record each passage of provider:name, file.c:120 or an inlined function", "POINT"},
    {"conf", 'c', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.configurations,
     "Use a configuration: your own, or a shipped one such as posix.conf", "CONF"},
    {"span", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.spans,
     "Measure from one point to another: 'NAME=BEGIN[KEY]..END[KEY]'", "SPAN"},
    {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &pid_lists,
     "Attach to running processes, until --duration is over or Ctrl-C", "PID,..."},
    {"children", 0, 0, G_OPTION_ARG_NONE, &options.follows_children,
     "With -p, also their descendants, present and future", NULL},
    {"stacks", 0, 0, G_OPTION_ARG_NONE, &options.prints_stacks,
     "With -p, print what each thread is doing and waiting for now, and end", NULL},
    {"out-dir", 'o', 0, G_OPTION_ARG_FILENAME, &options.folder,
     "Record into DIR (default: " DEFAULT_RECORDING ")", "DIR"},
    {"module", 'm', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.modules,
     "Also search ELF: a plug-in, or the program behind a wrapper", "ELF"},
    {"no-libs", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options.searches_libraries,
     "Search only the program's own functions and its imports", NULL},
    {"no-args", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options.records_arguments,
     "Do not record arguments, which costs less", NULL},
    {"objects", 0, 0, G_OPTION_ARG_NONE, &options.follows_objects,
     "Also record what is in 'this' and in large structs, which costs more", NULL},
    {"usage", 0, 0, G_OPTION_ARG_NONE, &options.records_usage,
     "Record each call's CPU time, faults and context switches", NULL},
    {"caller", 0, 0, G_OPTION_ARG_NONE, &options.records_caller, "Record each call's call site",
     NULL},
    {"symfs", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.symbol_folders,
     "Search DIR and its subfolders for symbol files", "DIR"},
    {"debug-file", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.debug_files,
     "Take symbols from FILE, whose build id must match", "FILE"},
    G_OPTION_ENTRY_NULL,
};

static const GOptionEntry report_entries[] = {
    {"sort", 's', 0, G_OPTION_ARG_FILENAME, &options.sort, "Sort the report as analyze does",
     "KEYS"},
    {"top_n", 'n', 0, G_OPTION_ARG_FILENAME, &options.top_n, "Report the first N functions", "N"},
    {"no-report", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options.reports,
     "Only record, for analyze to read later", NULL},
    G_OPTION_ENTRY_NULL,
};

static gboolean switches[SETTING_COUNT];

static void add_setting_options(GOptionContext *context)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const Setting *setting = &SETTING_TABLE[i];
        const GOptionEntry entries[] = {
            {setting->option, setting->letter, 0,
             setting->argument ? G_OPTION_ARG_FILENAME : G_OPTION_ARG_NONE,
             setting->argument ? (void *)&options.setting_texts[i] : (void *)&switches[i],
             setting->help, setting->argument},
            G_OPTION_ENTRY_NULL,
        };
        if (setting->option)
            command_options_add(context, entries);
    }
}

static char *inherited(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? g_strdup(value) : NULL;
}

// The collector would run the program untraced over a faulty value, which wastes the run.
static void parse_settings(void)
{
    options.settings = SETTINGS_DEFAULT;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const Setting *setting = &SETTING_TABLE[i];
        char **text = &options.setting_texts[i];
        if (switches[i])
            *text = g_strdup("1");
        bool is_option = *text;
        if (!is_option)
            *text = inherited(setting->variable);
        if (*text && !setting_parse(setting, *text, &options.settings))
            command_usage_error("%s%s: '%s' is not %s", is_option ? "--" : "",
                                is_option ? setting->option : setting->variable, *text,
                                setting->expected);
    }
}

static void settle_paths(void)
{
    g_autofree char *typed = options.folder;
    if (typed && !*typed)
        command_usage_error("--out-dir needs a folder");
    g_autofree char *here = g_get_current_dir();
    const char *path = typed ?: options.settings.folder ?: DEFAULT_RECORDING;
    options.folder = g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(here, path, NULL);

    char *configuration = (char *)options.settings.configuration;
    if (configuration && !launch_options_choose_functions(&options))
        options.configurations = g_strdupv((char *[]){configuration, NULL});
}

static void add_pid(const char *word)
{
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(word, 10, 1, G_MAXINT, &number, NULL))
        command_usage_error("-p takes the id of a process, and '%s' is none", word);
    for (guint i = 0; i < options.pids->len; i++)
        if (g_array_index(options.pids, pid_t, i) == (pid_t)number)
            return;
    g_array_append_vals(options.pids, &(pid_t){(pid_t)number}, 1);
    options.pid = g_array_index(options.pids, pid_t, 0);
}

// pidof puts spaces between ids, and pgrep newlines.
static void parse_pids(void)
{
    options.pids = g_array_new(false, false, sizeof(pid_t));
    for (char **list = pid_lists; list && *list; list++) {
        g_auto(GStrv) words = g_regex_split_simple("[,\\s]+", g_strstrip(*list), G_REGEX_RAW, 0);
        if (!*words)
            add_pid("");
        for (char **word = words; *word; word++)
            add_pid(*word);
    }
    if (!options.pid && options.prints_stacks)
        command_usage_error("--stacks needs a process; name it with -p");
    if (!options.pid && options.follows_children)
        command_usage_error("--children goes with -p; a command's children are always recorded");
}

// A second parser, which knows only what goes with --stacks, finds any other option.
static void check_stacks_stand_alone(char **arguments)
{
    static const char *const FITTING[] = {"pid", "children", "stacks", "symfs", "debug-file", NULL};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_auto(GStrv) values = NULL;
    gboolean is_on;
    for (const GOptionEntry *known = choice_entries; known->long_name; known++) {
        GOptionEntry entries[] = {*known, G_OPTION_ENTRY_NULL};
        entries[0].arg_data = known->arg == G_OPTION_ARG_NONE ? (void *)&is_on : (void *)&values;
        if (g_strv_contains(FITTING, known->long_name))
            g_option_context_add_main_entries(context, entries, NULL);
    }
    g_option_context_set_ignore_unknown_options(context, true);
    g_auto(GStrv) rest = g_strdupv(arguments);
    if (g_option_context_parse_strv(context, &rest, NULL) && rest[1])
        command_usage_error("--stacks records nothing, so '%s' does not go with it", rest[1]);
}

static void check_combinations(int argc)
{
    const Settings *settings = &options.settings;
    if (options.pid && argc >= 2)
        command_usage_error("-p takes the id of a process, and no command");
    if (options.pid && settings->timeout_ns != UNLIMITED)
        command_usage_error("--timeout would end the process; -d says how long to record it");
    if (!options.pid && argc < 2)
        command_usage_error("name a command to run, after --, or a process with -p");
    if (options.depth && !options.roots)
        command_usage_error("--depth goes with --under");
    if (options.top_n && !quantity_parse_count(options.top_n, &(uint64_t){0}))
        command_usage_error("--top_n: '%s' is not a count", options.top_n);
    if (settings->paused && !settings->signal)
        command_message("without --signal, only the program itself can resume the recording");
    if (!options.reports && (options.sort || options.top_n))
        command_message("--sort and --top_n have no effect with --no-report");
    if ((options.records_usage || options.records_caller) &&
        !launch_options_choose_functions(&options))
        command_usage_error("--usage and --caller need functions; choose some with -e, -f or -c");
    if (!launch_options_need_symbol(&options) && !options.why && !options.searches_libraries)
        command_message("--no-libs applies only to what -e and -f choose");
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
        "  record --why handle_request -- ./server\n"
        "  record -e 'Parser&parse' -- ./app input.txt\n"
        "  record -c network.conf --min-duration 1ms -- nginx -g 'daemon off;'\n"
        "  record -e '^engine_' -m ./bin/server -- ./start.sh\n"
        "  record -p 1234 -d 10s -e processCommand\n",
        choice_entries);
    add_setting_options(context);
    keep_options_add(context);
    command_options_add(context, report_entries);
    // Whatever follows the command's name is the command's.
    g_option_context_set_strict_posix(context, true);
    g_auto(GStrv) typed = g_strdupv(argv);
    command_options_parse(context, &argc, &argv);
    options.command = argv + 1;
    parse_pids();
    if (options.prints_stacks) {
        check_stacks_stand_alone(typed);
        return &options;
    }
    why_propose_settings(&options);
    parse_settings();
    options.keep = keep_options_settle(&options.settings, why_function(&options));
    why_settle(&options);
    span_options_settle(&options);
    settle_paths();
    check_combinations(argc);
    if (why_look_first(&options)) {
        options.keep = keep_options_settle(&options.settings, why_function(&options));
        why_settle(&options);
    }
    return &options;
}

bool launch_options_choose_functions(const LaunchOptions *given)
{
    return launch_options_need_symbol(given) || given->configurations || given->why ||
           given->points || given->spans;
}

bool launch_options_need_symbol(const LaunchOptions *given)
{
    return given->expressions || given->files || given->source_files || given->roots ||
           given->takes_unnamed || given->span_expressions;
}

char **launch_options_export(const LaunchOptions *given, const char *configuration,
                             char **environment)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const Setting *setting = &SETTING_TABLE[i];
        if (given->setting_texts[i] && !setting->is_of_process)
            environment =
                g_environ_setenv(environment, setting->variable, given->setting_texts[i], true);
    }
    if (given->settings.budget_ppm && (given->keep.rule_count || given->why)) {
        g_autofree char *kept = exemptions_list(&given->keep, configuration);
        const char *unknown = given->why && !why_function(given) ? EXEMPT_OUTERMOST ";" : "";
        g_autofree char *all = g_strconcat(kept, unknown, given->settings.exempt_names, NULL);
        environment = g_environ_setenv(environment, "RECORD_BUDGET_EXEMPT", all, true);
    }
    if (configuration)
        environment = g_environ_setenv(environment, "RECORD_CONF", configuration, true);
    return g_environ_setenv(environment, "RECORD_OUT_DIR", given->folder, true);
}

void launch_options_pass_symbol_files(const LaunchOptions *given, GPtrArray *command)
{
    sibling_add_each(command, "--symfs", given->symbol_folders);
    sibling_add_each(command, "--debug-file", given->debug_files);
}
