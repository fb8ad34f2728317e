#include "collector/process/environment.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/output/session.h"
#include "collector/settings.h"
#include "collector/system/format.h"
#include "collector/trace/guard.h"

enum { VARIABLE_COUNT = 3 };

static struct {
    const Elf64_auxv_t *start;
    size_t size;
} auxiliary;
static bool is_due;

// Returns the variable's entry, or the end.
static char **find(char **environment, const char *name)
{
    size_t length = strlen(name);
    while (*environment &&
           (strncmp(*environment, name, length) != 0 || (*environment)[length] != '='))
        environment++;
    return environment;
}

static bool holds(char **environment, const char *name, const char *value)
{
    const char *current = settings_variable(environment, name);
    return !value || (current && strcmp(current, value) == 0);
}

// The array has a spare entry.
static void put(char **environment, const char *name, const char *value)
{
    if (holds(environment, name, value))
        return;
    size_t size = strlen(name) + strlen(value) + 2;
    char *entry = malloc(size);
    if (entry) {
        format_text(entry, size, "%s=%s", name, value);
        *find(environment, name) = entry;
    }
}

static size_t count_entries(char **environment)
{
    size_t count = 0;
    while (environment[count])
        count++;
    return count;
}

// Some runtimes look for the auxiliary vector behind `environ`, so a copy follows ours.
static void replace_environment(void *unused)
{
    (void)unused;
    is_due = false;
    const char *const variables[VARIABLE_COUNT][2] = {{"RECORD_CONF", settings.configuration},
                                                      {"RECORD_OUT_DIR", settings.folder},
                                                      {"RECORD_SESSION", session->token}};
    bool is_right = true;
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        is_right &= holds(environ, variables[i][0], variables[i][1]);
    if (is_right)
        return;

    size_t count = count_entries(environ);
    char **copy = calloc(1, (count + VARIABLE_COUNT + 1) * sizeof *copy + auxiliary.size);
    if (!copy)
        return;
    memcpy(copy, environ, count * sizeof *copy);
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        put(copy, variables[i][0], variables[i][1]);
    if (auxiliary.size)
        memcpy(copy + count_entries(copy) + 1, auxiliary.start, auxiliary.size);
    environ = copy;
}

void environment_pass_on(char **environment)
{
    // Once libc is initialised, the array may have been changed, and what follows it is unknown.
    if (environ) {
        replace_environment(NULL);
        return;
    }
    auxiliary.start = (const Elf64_auxv_t *)(environment + count_entries(environment) + 1);
    const Elf64_auxv_t *last = auxiliary.start;
    while (last->a_type != AT_NULL)
        last++;
    auxiliary.size = (last + 1 - auxiliary.start) * sizeof *last;
    is_due = true;
}

void environment_switch_off(char **environment)
{
    static char off[] = "RECORD_CONF=" CONFIGURATION_OFF;
    char **entry = find(environment, "RECORD_CONF");
    if (*entry)
        *entry = off;
}

static void before_main(ArchRegisters *registers)
{
    (void)registers;
    if (is_due && environ)
        guard_run_isolated(replace_environment, NULL);
}

const Watcher environment_watcher = {.on_enter = before_main};
