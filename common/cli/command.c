#include "common/cli/command.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/version.h"
#include "common/cli/terminal.h"

// The collector looks for this, and leaves a program that has it alone.
const bool librecord_is_own_command = true;

static gboolean wants_version;

static void print_as_utf8(const char *text)
{
    fputs(text, stdout);
}

// No locale is loaded: the static commands could not rely on the host's locale files.
void command_start(const char *name)
{
    g_set_prgname(name);
    g_set_print_handler(print_as_utf8);
}

GOptionContext *command_options_new(const char *operands, const char *summary, const char *epilogue,
                                    const GOptionEntry *entries)
{
    static const GOptionEntry common[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &wants_version, "Show the version", NULL},
        G_OPTION_ENTRY_NULL,
    };
    GOptionContext *context = g_option_context_new(operands);
    g_option_context_set_summary(context, summary);
    g_option_context_set_description(context, epilogue);
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_add_main_entries(context, common, NULL);
    return context;
}

// GLib leaves the separator in place when a word behind it starts with a dash.
static void remove_separator(int *argc, char **argv)
{
    for (int i = 1; i < *argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            memmove(&argv[i], &argv[i + 1], (*argc - i - 1) * sizeof *argv);
            argv[--*argc] = NULL;
            return;
        }
    }
}

void command_options_parse(GOptionContext *context, int *argc, char ***argv)
{
    GError *error = NULL;
    if (!g_option_context_parse(context, argc, argv, &error)) {
        error->message[0] = g_ascii_tolower(error->message[0]);
        command_usage_error("%s", error->message);
    }
    if (wants_version) {
        printf("%s (librecord) %s\n", g_get_prgname(), LIBRECORD_VERSION);
        exit(command_finish(STATUS_SUCCESS));
    }
    // Where the first operand ends the options, a later "--" is one of the operands.
    if (!g_option_context_get_strict_posix(context) || g_strcmp0((*argv)[1], "--") == 0)
        remove_separator(argc, *argv);
}

G_GNUC_PRINTF(1, 0) static void print_message(const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_autofree char *safe = terminal_escape(message);
    fprintf(stderr, "%s: %s\n", g_get_prgname(), safe);
}

void command_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

void command_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", g_get_prgname());
    exit(STATUS_USAGE);
}

bool command_fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(COMMAND_ERROR, 0, format, arguments));
    va_end(arguments);
    return false;
}

int command_finish(int status)
{
    errno = EIO;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    command_message("cannot write to standard output: %s", g_strerror(errno));
    return STATUS_FAILURE;
}
