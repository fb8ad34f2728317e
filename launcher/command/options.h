// The command line of `record`.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/settings/settings.h"
#include "launcher/command/keep_options.h"

typedef struct {
    char **command; // the operands, ending with NULL
    GArray *pids;   // of pid_t: the processes to attach to, each once
    int pid;        // the first of them, or 0
    gboolean follows_children;
    gboolean prints_stacks;

    char *why; // the name of a function, or "auto"; may be NULL
    bool why_traces_libraries;

    // What to trace. Lists are NULL, or end with NULL.
    char **expressions;
    char **files;
    char **source_files;
    char **roots; // of --under
    char *depth;
    char **points; // of --probe
    char **configurations;
    char **spans;
    char **span_expressions; // for those of their ends that need a prototype from `symbol`
    char **modules;
    char **symbol_folders;
    char **debug_files;
    gboolean takes_unnamed;
    gboolean searches_libraries;
    gboolean records_arguments;
    gboolean follows_objects; // `this`, and large structs
    gboolean records_usage;
    gboolean records_caller;

    char *folder; // of the recording; absolute

    // What the options of the collector's settings say, or else its variables.
    Settings settings;
    char *setting_texts[SETTING_COUNT]; // as they were typed; NULL if not given

    KeepOptions keep;

    gboolean reports;
    char *sort;
    char *top_n;
} LaunchOptions;

// Exits on wrong usage. What an option leaves unsaid is taken from the RECORD_* variables.
const LaunchOptions *launch_options_parse(int argc, char **argv);

bool launch_options_choose_functions(const LaunchOptions *given);
// Whether they do so by more than configurations.
bool launch_options_need_symbol(const LaunchOptions *given);

// Takes `environment`, and returns it with the collector's variables set. `configuration` is a
// path, or NULL.
char **launch_options_export(const LaunchOptions *given, const char *configuration,
                             char **environment);

// Adds --symfs and --debug-file to the command line of a sibling (common/cli/sibling.h).
void launch_options_pass_symbol_files(const LaunchOptions *given, GPtrArray *command);
