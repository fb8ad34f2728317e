#include "launcher/command/report.h"

#include <stdio.h>

#include "common/cli/command.h"
#include "common/cli/sibling.h"
#include "launcher/command/configuration.h"

// `source` is NULL for the calls.
static void print_source(const LaunchOptions *options, const char *source,
                         char *const *module_files)
{
    g_autoptr(GPtrArray) command = sibling_command("analyze");
    sibling_add(command, options->folder, NULL);
    sibling_add(command, "--merge", NULL);
    sibling_add(command, "--names", "short");
    if (source) {
        // The waits have a table of their own, which says more than that of their stacks.
        if (g_str_equal(source, "waits"))
            sibling_add(command, "--waits", NULL);
        else
            sibling_add(command, "--source", source);
        launch_options_pass_symbol_files(options, command);
        sibling_add_each(command, "--debug-file", module_files);
    } else if (options->sort) {
        sibling_add(command, "--sort", options->sort);
    }
    g_autoptr(GPtrArray) unasked = source ? NULL : configuration_list_unasked();
    for (size_t i = 0; unasked && i < unasked->len; i++)
        sibling_add(command, "--last", unasked->pdata[i]);
    if (options->top_n)
        sibling_add(command, "--top_n", options->top_n);
    fputc('\n', stderr);
    sibling_run(command, NULL);
}

// For a shell, and only if it must be.
static char *quote(const char *word)
{
    bool is_plain = !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+./:")];
    return is_plain ? g_strdup(word) : g_shell_quote(word);
}

static void print_finding(const LaunchOptions *options, char *const *module_files)
{
    g_autoptr(GPtrArray) command = sibling_command("analyze");
    sibling_add(command, options->folder, NULL);
    sibling_add(command, "--tail", options->why);
    launch_options_pass_symbol_files(options, command);
    sibling_add_each(command, "--debug-file", module_files);
    sibling_add(command, "--only", "finding");
    fputc('\n', stderr);
    if (sibling_run(command, NULL) != STATUS_SUCCESS)
        return;
    g_autofree char *folder = quote(options->folder), *name = quote(options->why);
    fputc('\n', stderr);
    command_message("for the evidence, run: analyze %s --tail %s", folder, name);
}

void report_print(const LaunchOptions *options, char *const *module_files)
{
    if (!options->reports)
        return;
    if (options->why) {
        print_finding(options, module_files);
        return;
    }
    if (configuration_is_prepared())
        print_source(options, NULL, module_files);
    if (options->settings.sample_period_ns)
        print_source(options, "samples", module_files);
    if (options->settings.heap_interval)
        print_source(options, "heap", module_files);
    if (options->settings.branch_filter || options->settings.counts_edges)
        print_source(options, "branches", module_files);
    if (options->settings.wait_threshold_ns)
        print_source(options, "waits", module_files);
}
