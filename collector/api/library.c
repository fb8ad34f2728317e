// What record.h calls.
//
// The entries are HALT_HARMLESS, and stay in there while a recording is stopping, so that a thread
// that keeps calling them does not hold the stop up.
#include "include/record.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "collector/api/spans.h"
#include "collector/api/start.h"
#include "collector/halt/halt.h"
#include "collector/modules/loader_lock.h"
#include "collector/modules/switching.h"
#include "collector/process/control.h"
#include "collector/recording/profiles.h"
#include "collector/recording/statistics.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/lifecycle.h"
#include "collector/runtime/local.h"
#include "collector/system/format.h"
#include "collector/system/syscall.h"
#include "collector/trace/records.h"

enum { STOP_POLL_NS = 1000000 };

HALT_HARMLESS static RecordingState current_state(void)
{
    start_notice_fork();
    return __atomic_load_n(&recording_state, __ATOMIC_ACQUIRE);
}

// The stop of another thread is as good as over.
HALT_HARMLESS static RecordingState settled_state(void)
{
    RecordingState state;
    while ((state = current_state()) == RECORDING_STOPPING)
        arch_bare_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = STOP_POLL_NS}, 0, 0, 0,
                          0, 0);
    return state;
}

static char *make_variable(const char *name, const char *value)
{
    value = value ?: "";
    size_t size = strlen(name) + strlen(value) + 2;
    char *variable = malloc(size);
    if (variable)
        format_text(variable, size, "%s=%s", name, value);
    return variable;
}

static int start_with_variables(const RecordOptions *options, Problem *problem)
{
    size_t count = 0;
    while (options->variables && options->variables[count])
        count++;
    // Of two variables with one name the first counts, and an empty one is unset.
    char *configuration = make_variable("RECORD_CONF", options->configuration_path);
    char *folder = make_variable("RECORD_OUT_DIR", options->folder);
    char **variables = configuration && folder ? calloc(count + 3, sizeof *variables) : NULL;
    int result = -ENOMEM;
    if (variables) {
        variables[0] = configuration;
        variables[1] = folder;
        for (size_t i = 0; i < count; i++)
            variables[i + 2] = (char *)options->variables[i];
        result = start_live(&(RecordingRequest){variables, options->configuration_text,
                                                .is_in_memory = !options->folder,
                                                .writer = live_write_halted},
                            NULL, NULL, problem);
    } else {
        problem_set(problem, "out of memory");
    }
    free(variables);
    free(folder);
    free(configuration);
    return result;
}

static const char *why_unsound(const RecordOptions *options)
{
    if (!options || options->size < sizeof *options)
        return "the options were not made by record_options()";
    for (size_t at = sizeof *options; at < options->size; at++)
        if (((const char *)options)[at])
            return "an option is set that this release of the library does not have";
    if (options->configuration_path && options->configuration_text)
        return "give a configuration's path or its text, not both";
    if (options->folder && !*options->folder)
        return "the name of the folder is empty";
    for (const char *const *variable = options->variables; variable && *variable; variable++)
        if (strncmp(*variable, "RECORD_", strlen("RECORD_")) != 0 || !strchr(*variable, '='))
            return "each of the variables must have the form RECORD_NAME=VALUE";
    return NULL;
}

static int fail(RecordError *error, int result, const char *message)
{
    if (error)
        format_text(error->message, sizeof error->message, "%s", message);
    return result;
}

__attribute__((noinline)) static int start_idle(const RecordOptions *options, RecordError *error)
{
    const char *fault = why_unsound(options);
    if (fault)
        return fail(error, -EINVAL, fault);
    Problem problem;
    Guard guard = guard_enter();
    int result = start_with_variables(options, &problem);
    guard_leave(guard);
    // That was no pause of a traced call.
    local.pause_ns = 0;
    return result < 0 ? fail(error, result, problem.message) : 0;
}

HALT_HARMLESS static int start(const RecordOptions *options, RecordError *error)
{
    return settled_state() == RECORDING_IDLE ? start_idle(options, error)
                                             : fail(error, -EBUSY, START_BUSY_MESSAGE);
}

HALT_HARMLESS static int stop(void)
{
    Problem problem;
    return settled_state() == RECORDING_ON ? recording_stop(live_write_halted, false, &problem)
                                           : -ESRCH;
}

__attribute__((noinline)) static int set_paused_locked(bool is_paused)
{
    Guard guard = guard_enter_locked();
    bool is_set = recording_state == RECORDING_ON && control_set_paused(is_paused);
    guard_leave(guard);
    return is_set ? 0 : -ESRCH;
}

HALT_HARMLESS static int set_paused(int paused)
{
    return current_state() == RECORDING_ON ? set_paused_locked(paused) : -ESRCH;
}

typedef enum { CHANGE_ADD, CHANGE_REMOVE, CHANGE_ENABLE, CHANGE_DISABLE } ChangeKind;

typedef struct {
    ChangeKind kind;
    const char *text; // a configuration to add, or else a glob
    Problem problem;
    int result;
} Change;

static int add_configuration(const char *text, Problem *problem)
{
    Config *config = recording_parse_configuration(text, problem);
    if (!config)
        return -EINVAL;
    return switching_add(config, problem) ? 0 : -EAGAIN;
}

static int change_hooks(Change *change)
{
    Hooks hooks = {0};
    int result = 0;
    if (!switching_find(change->text, &hooks))
        result = -ENOMEM;
    else if (!hooks.count)
        result = -ENOENT;
    else if (change->kind != CHANGE_REMOVE)
        switching_set(&hooks, change->kind == CHANGE_ENABLE);
    else if (!switching_remove(&hooks, &change->problem))
        result = -EAGAIN;
    free(hooks.items);
    return result;
}

static void make_change(void *argument)
{
    Change *change = argument;
    if (!recording_is_changeable())
        change->result = -ESRCH;
    else if (change->kind == CHANGE_ADD)
        change->result = add_configuration(change->text, &change->problem);
    else
        change->result = change_hooks(change);
}

// The loader's lock also keeps a switch from coming in the middle of another thread's change.
__attribute__((noinline)) static int change(ChangeKind kind, const char *text, RecordError *error)
{
    if (!text)
        return fail(error, -EINVAL, "the configuration's text is NULL");
    Change job = {kind, text, {"out of memory"}, -ENOMEM};
    loader_lock_and_run(make_change, &job);
    if (job.result == -ESRCH)
        return fail(error, -ESRCH, "no recording is on, or `record -p` owns it");
    return job.result < 0 ? fail(error, job.result, job.problem.message) : 0;
}

HALT_HARMLESS static int add(const char *configuration_text, RecordError *error)
{
    settled_state();
    return change(CHANGE_ADD, configuration_text, error);
}

HALT_HARMLESS static int remove_functions(const char *name)
{
    return settled_state() == RECORDING_ON ? change(CHANGE_REMOVE, name, NULL) : -ESRCH;
}

HALT_HARMLESS static int set_enabled(const char *name, int enabled)
{
    return settled_state() == RECORDING_ON
               ? change(enabled ? CHANGE_ENABLE : CHANGE_DISABLE, name, NULL)
               : -ESRCH;
}

__attribute__((noinline)) static int ask_for_save(void)
{
    Thread *thread = thread_find();
    if (!hooks_are_armed || !lanes_are_in_use() || !lanes_are_sifted())
        return -ESRCH;
    thread = thread ?: thread_create();
    return thread && records_write_line(thread, "%c %lu", LINE_SAVE, clock_read()) ? 0 : -ENOMEM;
}

HALT_HARMLESS static int save_recent(void)
{
    return settled_state() == RECORDING_ON ? ask_for_save() : -ESRCH;
}

__attribute__((noinline)) static int read_locked(RecordStatistics **statistics)
{
    Guard guard = guard_enter_locked();
    int result = statistics_read(statistics);
    guard_leave(guard);
    return result;
}

HALT_HARMLESS static int read_statistics(RecordStatistics **statistics)
{
    settled_state();
    return read_locked(statistics);
}

typedef struct {
    RecordSource source;
    RecordProfile **profile;
    int result;
} ProfileJob;

static void run_profile_job(void *argument)
{
    ProfileJob *job = argument;
    lifecycle_flush();
    job->result = profiles_read(job->source, job->profile);
}

HALT_HARMLESS static int read_profile(RecordSource source, RecordProfile **profile)
{
    settled_state();
    ProfileJob job = {source, profile, -ENOMEM};
    loader_lock_and_run(run_profile_job, &job);
    return job.result;
}

static void free_result(void *result)
{
    start_notice_fork();
    Guard guard = guard_enter();
    free(result);
    guard_leave(guard);
}

static void free_statistics(RecordStatistics *statistics)
{
    free_result(statistics);
}

static void free_profile(RecordProfile *profile)
{
    free_result(profile);
}

const RecordLibrary *librecord_library(void)
{
    static const RecordLibrary library = {
        .size = sizeof library,
        .start = start,
        .stop = stop,
        .set_paused = set_paused,
        .span_begin = span_begin,
        .span_end = span_end,
        .statistics_read = read_statistics,
        .statistics_free = free_statistics,
        .profile_read = read_profile,
        .profile_free = free_profile,
        .add = add,
        .remove = remove_functions,
        .set_enabled = set_enabled,
        .save_recent = save_recent,
    };
    return &library;
}
