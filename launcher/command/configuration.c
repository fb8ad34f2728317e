#include "launcher/command/configuration.h"

#include <string.h>

#include "common/base/glob.h"
#include "common/base/text_file.h"
#include "common/cli/command.h"
#include "common/cli/installation.h"
#include "common/cli/sibling.h"
#include "common/config/config.h"
#include "common/elf/api_use.h"
#include "launcher/command/why.h"

// Nobody has looked over these prototypes, so records stay short.
#define POINTERS_FOLLOWED "2"
#define VALUES_OF_A_SMALL_STRUCT "16"

static char *prepared_path;

// Named by its content, as several commands may record into one folder at once.
static char *store(const char *folder, const char *stem, const GString *text)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
    g_autofree char *path = g_strdup_printf("%s/%s-%.8s.conf", folder, stem, digest);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents_full(
            path, text->str, (gssize)text->len,
            G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, &error))
        command_message("cannot write to %s: %s", folder, error->message);
    else
        return g_steal_pointer(&path);
    return NULL;
}

static void ask_for_prototypes(const LaunchOptions *options, GPtrArray *command)
{
    sibling_add(command, "--args", NULL);
    sibling_add(command, "--max-depth", POINTERS_FOLLOWED);
    if (!options->follows_objects) {
        sibling_add(command, "--no-this", NULL);
        sibling_add(command, "--max-members", VALUES_OF_A_SMALL_STRUCT);
    }
}

// Adds a section with `keys` that includes what `symbol` writes, unless that finds nothing.
static void include_output(const LaunchOptions *options, GPtrArray *command, const char *stem,
                           const char *keys, GString *text)
{
    g_autofree char *output = NULL;
    if (!sibling_try(command, &output))
        return;
    g_autoptr(GString) included = g_string_new(output);
    g_autofree char *path = store(options->folder, stem, included);
    if (path)
        g_string_append_printf(text, "\n[%s, for --why]\noptional = yes\n%sinclude = \"%s\"\n",
                               stem, keys, strrchr(path, '/') + 1);
}

// Adds every function that the program's own debug information describes, which may be none. Those
// of a standard library are never chosen, so their arguments would only cost time.
static void add_all_prototypes(const LaunchOptions *options, const char *program, GString *text)
{
    g_autoptr(GPtrArray) command = sibling_command("symbol");
    sibling_add(command, "--in-file", "*");
    sibling_add(command, "-e", "!^<?(std|__gnu_cxx|core|alloc|hashbrown)::");
    launch_options_pass_symbol_files(options, command);
    ask_for_prototypes(options, command);
    sibling_add(command, "--", NULL);
    sibling_add(command, program, NULL);
    // The budget takes all calls to cost alike, which those with long values would not.
    include_output(options, command, "prototypes", "max_elements = 0\nmax_string = 64\n", text);
}

// In a stripped program, the function that handles a request seldom has a name.
static void add_unnamed(const LaunchOptions *options, const char *program, GString *text)
{
    g_autoptr(GPtrArray) command = sibling_command("symbol");
    sibling_add(command, "--unnamed", NULL);
    launch_options_pass_symbol_files(options, command);
    sibling_add(command, "--", NULL);
    sibling_add(command, program, NULL);
    include_output(options, command, "unnamed", "", text);
}

static int run_symbol(const LaunchOptions *options, char *const *modules, const GPtrArray *points,
                      GString *text)
{
    g_autoptr(GPtrArray) command = sibling_command("symbol");
    sibling_add_each(command, "-e", options->expressions);
    sibling_add_each(command, "-e", options->span_expressions);
    sibling_add_each(command, "-f", options->files);
    if (why_needs_symbol(options)) {
        g_autoptr(GString) name = g_string_new(why_function(options));
        g_autofree char *list = store(options->folder, "why", g_string_append_c(name, '\n'));
        if (!list)
            return STATUS_FAILURE;
        sibling_add(command, "-f", list);
    }
    sibling_add_each(command, "--in-file", options->source_files);
    if (options->records_usage)
        sibling_add(command, "--usage", NULL);
    if (options->records_caller)
        sibling_add(command, "--caller", NULL);
    for (size_t i = 0; i < points->len; i++)
        sibling_add(command, "--probe", points->pdata[i]);
    sibling_add_each(command, "--under", options->roots);
    if (options->depth)
        sibling_add(command, "--depth", options->depth);
    if (options->takes_unnamed)
        sibling_add(command, "--unnamed", NULL);
    launch_options_pass_symbol_files(options, command);
    if (options->searches_libraries)
        sibling_add(command, "--libs", NULL);
    if (options->records_arguments)
        ask_for_prototypes(options, command);
    if (!options->settings.verbose)
        sibling_add(command, "--quiet", NULL);
    sibling_add(command, "--", NULL);
    for (char *const *module = modules; *module; module++)
        sibling_add(command, *module, NULL);
    for (char **module = options->modules; module && *module; module++)
        sibling_add(command, *module, NULL);

    g_autofree char *output = NULL;
    int status = sibling_run(command, &output);
    if (status == STATUS_SUCCESS)
        g_string_append(text, output);
    return status;
}

static const char *find_included(const Config *config, const char *file, unsigned line)
{
    for (size_t i = 0; i < config->inclusion_count; i++)
        if (config->inclusions[i].line == line && g_strcmp0(config->inclusions[i].file, file) == 0)
            return config->inclusions[i].included;
    return NULL;
}

static char *stem_of(const char *path)
{
    enum { LONGEST_STEM = 64 };
    g_autofree char *name = g_path_get_basename(path);
    g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-.", '_');
    return g_strndup(name, MIN(strcspn(name, "."), LONGEST_STEM));
}

// Copies `file` of the configuration and what it includes into the folder, and adds a line that
// includes the copy. Lines keep their numbers, for the collector's messages.
static bool include_copy(const Config *config, const char *file, const char *folder,
                         GString *includer)
{
    Problem problem;
    g_autofree char *original = text_file_read(file, &problem);
    if (!original) {
        command_message("%s", problem.message);
        return false;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned number = 1;
    for (char *cursor = original, *line; (line = text_file_next_line(&cursor)); number++) {
        const char *included = find_included(config, file, number);
        if (!included)
            g_string_append_printf(text, "%s\n", line);
        else if (!include_copy(config, included, folder, text))
            return false;
    }
    // This also keeps two files of the same content apart, as each is read only once.
    g_autofree char *origin = g_strescape(file, NULL);
    g_string_append_printf(text, "# A copy of %s\n", origin);
    g_autofree char *stem = stem_of(file);
    g_autofree char *copy = store(folder, stem, text);
    if (copy)
        g_string_append_printf(includer, "include = \"%s\"\n", strrchr(copy, '/') + 1);
    return copy;
}

static bool include_original(const char *file, GString *includer)
{
    g_autofree char *path = g_canonicalize_filename(file, NULL);
    if (strpbrk(path, "\"\n")) {
        command_message("%s must have no quote in its path, as each traced process reads it", file);
        return false;
    }
    g_string_append_printf(includer, "include = \"%s\"\n", path);
    return true;
}

// Keeps a point whose addresses `symbol` has to find.
static void note_point(GPtrArray *points, const char *point)
{
    if (config_point_kind(point) != POINT_USDT &&
        !g_ptr_array_find_with_equal_func(points, point, g_str_equal, NULL))
        g_ptr_array_add(points, g_strdup(point));
}

static void note_points(GPtrArray *points, const Config *config)
{
    for (size_t i = 0; i < config->group_count; i++)
        for (size_t j = 0; j < config->groups[i].point_count; j++)
            if (!config->groups[i].points[j].address)
                note_point(points, config->groups[i].points[j].name);
}

// A faulty configuration is better found now than after a long run that was not traced.
static bool add_include(const LaunchOptions *options, const char *name, GPtrArray *points,
                        GString *text)
{
    g_autofree char *shipped = installation_find_configurations();
    Problem problem;
    Config *config = config_load(name, shipped, &problem);
    if (!config) {
        command_message("%s", problem.message);
        return false;
    }
    note_points(points, config);
    const char *file = find_included(config, NULL, 0);
    if (!options->records_arguments && !config->is_plain_list &&
        !launch_options_need_symbol(options))
        command_message("--no-args does not apply to %s, which is more than a list of names", name);
    bool is_added = false;
    if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
        command_message("%s must be a regular file, as it is read more than once", name);
    else if (options->pid) // The process may be another user's, or see other files.
        is_added = include_copy(config, file, options->folder, text);
    else
        is_added = include_original(file, text);
    config_free(config);
    return is_added;
}

// The collector finds USDT probes itself, also in the programs that the command starts.
static bool add_usdt_probes(const LaunchOptions *options, GString *text)
{
    for (char **point = options->points; point && *point; point++) {
        if (config_point_kind(*point) != POINT_USDT)
            continue;
        g_autofree char *lines = g_strdup_printf("[probe]\nprobe = %s\n", *point);
        Problem problem;
        if (strchr(*point, '\n') || !config_check(lines, &problem)) {
            command_message("--probe: %s", strchr(*point, '\n')
                                               ? "a point is one line"
                                               : problem.message + strlen("line:2: "));
            return false;
        }
        g_string_append(text, lines);
    }
    return true;
}

// Only the whole configuration tells whether a key can be had.
static bool check_spans(const char *path)
{
    g_autofree char *shipped = installation_find_configurations();
    Problem problem;
    Config *config = config_load(path, shipped, &problem);
    bool is_sound = config;
    if (!is_sound)
        command_message("%s", problem.message);
    config_free(config);
    return is_sound;
}

static bool any_uses_api(char *const *modules)
{
    bool uses = false;
    for (; modules && *modules && !uses; modules++) {
        ElfImage *image = elf_image_open(*modules, &(Problem){0});
        uses = image && elf_image_uses_api(image);
        if (image)
            elf_image_close(image);
    }
    return uses;
}

int configuration_prepare(const LaunchOptions *options, char *const *modules, char **path)
{
    *path = NULL;
    if (!launch_options_choose_functions(options) && !any_uses_api(modules) &&
        !any_uses_api(options->modules)) {
        if (settings_have_source(&options->settings))
            return STATUS_SUCCESS;
        command_message("choose functions with -e, -f or -c, in front of the command");
        return STATUS_USAGE;
    }
    if (options->follows_objects &&
        (!options->records_arguments ||
         !(options->expressions || options->files || why_needs_symbol(options))))
        command_message(
            "--objects applies only to the arguments of functions that -e or -f choose");
    g_autoptr(GString) text = g_string_new(NULL);
    // With a section, it is no plain list of names, which would take the C library's prototypes.
    if (!options->records_arguments)
        g_string_append(text, "[without arguments]\n");
    // What is included takes these over.
    if ((options->configurations || options->spans) && options->records_usage)
        g_string_append(text, "usage = yes\n");
    if ((options->configurations || options->spans) && options->records_caller)
        g_string_append(text, "caller = yes\n");
    for (char **span = options->spans; span && *span; span++)
        g_string_append_printf(text, "span = %s\n", *span);
    g_autoptr(GPtrArray) points = g_ptr_array_new_with_free_func(g_free);
    for (char **point = options->points; point && *point; point++)
        note_point(points, *point);
    for (char **name = options->configurations; name && *name; name++)
        if (!add_include(options, *name, points, text))
            return STATUS_FAILURE;
    if (launch_options_need_symbol(options) || why_needs_symbol(options) || points->len) {
        int status = run_symbol(options, modules, points, text);
        if (status != STATUS_SUCCESS)
            return status;
    } else if (why_needs_all_prototypes(options) && *modules) {
        add_all_prototypes(options, *modules, text);
    }
    if (options->why && !why_function(options) && *modules)
        add_unnamed(options, *modules, text);
    if (options->why)
        why_add_section(options, text);
    if (!add_usdt_probes(options, text))
        return STATUS_FAILURE;
    *path = store(options->folder, "functions", text);
    g_free(prepared_path);
    prepared_path = g_strdup(*path);
    return *path && (!options->spans || check_spans(*path)) ? STATUS_SUCCESS : STATUS_FAILURE;
}

static bool asks_for(const Config *config, const char *symbol)
{
    for (const ConfigGroup *group = config->groups; group < config->groups + config->group_count;
         group++)
        for (size_t i = 0; i < group->function_count; i++)
            if (glob_matches(group->functions[i].name, symbol) &&
                config_group_takes_module(group, "libc.so.6", NULL) &&
                !config_group_excludes(group, symbol))
                return true;
    return false;
}

bool configuration_is_prepared(void)
{
    return prepared_path;
}

Config *configuration_load_prepared(void)
{
    g_autofree char *shipped = installation_find_configurations();
    return prepared_path ? config_load(prepared_path, shipped, &(Problem){0}) : NULL;
}

GPtrArray *configuration_list_unasked(void)
{
    static const char *const ALWAYS_RECORDED[] = {"fork", "pthread_create"};
    Config *config = configuration_load_prepared();
    GPtrArray *unasked = g_ptr_array_new();
    for (size_t i = 0; config && i < G_N_ELEMENTS(ALWAYS_RECORDED); i++)
        if (!asks_for(config, ALWAYS_RECORDED[i]))
            g_ptr_array_add(unasked, (char *)ALWAYS_RECORDED[i]);
    config_free(config);
    return unasked;
}
