#include "launcher/command/why.h"

#include "common/cli/command.h"
#include "common/cli/sibling.h"
#include "launcher/command/span_options.h"

// A function that is chosen only afterwards is spared only while it fits the budget, so that is
// wider.
static const struct {
    const char *variable, *value, *value_for_unknown;
} PROPOSALS[] = {{"RECORD_BUDGET", "2%", "20%"},
                 {"RECORD_WAITS", "50us", "50us"},
                 {"RECORD_SAMPLE", "999", "999"}};

enum { RING_SIZE = 256 << 20 };

const char *why_function(const LaunchOptions *options)
{
    return g_strcmp0(options->why, "auto") != 0 ? options->why : NULL;
}

// The first look itself makes no report.
static bool looks_first(const LaunchOptions *options)
{
    return options->why && !why_function(options) && options->pid && options->reports;
}

bool why_look_first(LaunchOptions *options)
{
    if (!looks_first(options))
        return false;
    command_message("looking for a second, to choose a function");
    g_autoptr(GPtrArray) look = sibling_command("record");
    sibling_add(look, "--why", "auto");
    for (guint i = 0; i < options->pids->len; i++) {
        g_autofree char *pid = g_strdup_printf("%d", g_array_index(options->pids, pid_t, i));
        sibling_add(look, "--pid", pid);
    }
    if (options->follows_children)
        sibling_add(look, "--children", NULL);
    launch_options_pass_symbol_files(options, look);
    sibling_add(look, "--duration", "1s");
    sibling_add(look, "--out-dir", options->folder);
    sibling_add(look, "--no-report", NULL);
    if (!options->searches_libraries)
        sibling_add(look, "--no-libs", NULL);
    g_autoptr(GPtrArray) choose = sibling_command("analyze");
    sibling_add(choose, options->folder, NULL);
    launch_options_pass_symbol_files(options, choose);
    sibling_add(choose, "--tail", "auto");
    sibling_add(choose, "--only", "symbol");
    g_autofree char *symbols = NULL;
    if (sibling_run(look, NULL) != STATUS_SUCCESS ||
        sibling_run(choose, &symbols) != STATUS_SUCCESS)
        exit(STATUS_FAILURE);
    g_free(options->why);
    options->why = g_strndup(symbols, strcspn(symbols, "\n"));
    return true;
}

bool why_needs_symbol(const LaunchOptions *options)
{
    return why_function(options) && !span_options_define(options, options->why);
}

bool why_needs_all_prototypes(const LaunchOptions *options)
{
    return options->why && !why_function(options) && !options->pid && options->records_arguments;
}

void why_propose_settings(LaunchOptions *options)
{
    bool is_known = why_function(options) || looks_first(options);
    for (size_t i = 0; options->why && i < SETTING_COUNT; i++) {
        const char *variable = SETTING_TABLE[i].variable, *inherited = g_getenv(variable);
        for (size_t j = 0; j < G_N_ELEMENTS(PROPOSALS); j++)
            if (g_str_equal(variable, PROPOSALS[j].variable) && !options->setting_texts[i] &&
                !(inherited && *inherited))
                options->setting_texts[i] =
                    g_strdup(is_known ? PROPOSALS[j].value : PROPOSALS[j].value_for_unknown);
    }
}

void why_settle(LaunchOptions *options)
{
    if (!options->why)
        return;
    if (!*options->why || strchr(options->why, '\n'))
        command_usage_error("--why needs the name of a function, or auto");
    if (options->settings.format == RECORD_FORMAT_STATS)
        command_usage_error("--why needs single calls, which the format stats lacks");
    if (options->sort || options->top_n)
        command_usage_error("--why prints no table for --sort or --top_n");
    options->why_traces_libraries = options->searches_libraries;
    KeepOptions *keep = &options->keep;
    if (keep->ring_size == UNLIMITED && keep->max_size == UNLIMITED)
        keep->ring_size = RING_SIZE;
}

void why_add_section(const LaunchOptions *options, GString *configuration)
{
    g_string_append(configuration, "\n[everything, for --why]\noptional = yes\nfunction = *\n");
    if (!options->why_traces_libraries)
        g_string_append(configuration, "module = <program>\n");
}
