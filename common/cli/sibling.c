#include "common/cli/sibling.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/cli/command.h"
#include "common/cli/installation.h"

GPtrArray *sibling_command(const char *name)
{
    GPtrArray *command = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(command, g_strdup(name));
    return command;
}

void sibling_add(GPtrArray *command, const char *option, const char *value)
{
    g_ptr_array_add(command, g_strdup(option));
    if (value)
        g_ptr_array_add(command, g_strdup(value));
}

void sibling_add_each(GPtrArray *command, const char *option, char *const *values)
{
    for (; values && *values; values++)
        sibling_add(command, option, *values);
}

static void send_output_to_stderr(void *unused G_GNUC_UNUSED)
{
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static int run(GPtrArray *command, GSpawnFlags flags, char **output)
{
    g_autofree char *name = command->pdata[0];
    command->pdata[0] = installation_find_command(name);
    if (!command->pdata[0]) {
        command_message("cannot find %s, which belongs in the same folder as this command", name);
        return STATUS_FAILURE;
    }
    g_ptr_array_add(command, NULL);
    // The descriptors are for `-f -` and `-f <(...)`.
    flags |= G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_LEAVE_DESCRIPTORS_OPEN;
    g_autoptr(GError) error = NULL;
    int status = 0;
    // If SIGCHLD is ignored, the kernel keeps no exit status.
    sighandler_t inherited_handler = signal(SIGCHLD, SIG_DFL);
    bool has_run =
        g_spawn_sync(NULL, (char **)command->pdata, NULL, flags,
                     output ? NULL : send_output_to_stderr, NULL, output, NULL, &status, &error);
    signal(SIGCHLD, inherited_handler);
    if (!has_run) {
        command_message("cannot run %s: %s", name, error->message);
        return STATUS_FAILURE;
    }
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    command_message("%s was ended by a signal: %s", name, g_strsignal(WTERMSIG(status)));
    return STATUS_FAILURE;
}

int sibling_run(GPtrArray *command, char **output)
{
    return run(command, G_SPAWN_DEFAULT, output);
}

bool sibling_try(GPtrArray *command, char **output)
{
    return run(command, G_SPAWN_STDERR_TO_DEV_NULL, output) == STATUS_SUCCESS;
}
