#include "common/symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/cli/command.h"

#define CLIENT_LIBRARY "libdebuginfod.so.1"
#define CLIENT_PROGRAM "debuginfod-find"

// A length of 0 says that the id is in hex. Returns a descriptor, or an errno negated.
typedef int Find(void *client, const char *build_id, int length, char **path);

static struct {
    bool was_started;
    void *library;
    void *client;
    char *program;
} session;

static void start_session(void)
{
    session.was_started = true;
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return;
    // A static command cannot load the host's libraries, which need the host's libc.
    bool is_dynamic = getauxval(AT_BASE) != 0;
    session.library = is_dynamic ? dlopen(CLIENT_LIBRARY, RTLD_LAZY) : NULL;
    void *(*begin)(void) = session.library ? dlsym(session.library, "debuginfod_begin") : NULL;
    session.client = begin ? begin() : NULL;
    if (!session.client && !(session.program = g_find_program_in_path(CLIENT_PROGRAM)))
        command_message("DEBUGINFOD_URLS is set, but elfutils' " CLIENT_PROGRAM
                        " is not installed");
}

static char *fetch_with_library(const char *kind, const char *build_id)
{
    g_autofree char *name = g_strconcat("debuginfod_find_", kind, NULL);
    Find *find = dlsym(session.library, name);
    char *path = NULL;
    int result = find ? find(session.client, build_id, 0, &path) : -ENOSYS;
    if (result >= 0) {
        close(result);
        return path;
    }
    if (result != -ENOENT)
        command_message("debuginfod failed for build id %s: %s", build_id, g_strerror(-result));
    return NULL;
}

static char *fetch_with_program(const char *kind, const char *build_id)
{
    const char *command[] = {session.program, kind, build_id, NULL};
    g_autofree char *path = NULL;
    g_autofree char *complaint = NULL;
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    int status = 0;
    if (!g_spawn_sync(NULL, (char **)command, environment, G_SPAWN_DEFAULT, NULL, NULL, &path,
                      &complaint, &status, NULL))
        command_message("cannot run %s", session.program);
    else if (status == 0)
        return g_strchomp(g_steal_pointer(&path));
    else if (!strstr(complaint, g_strerror(ENOENT)))
        command_message("debuginfod failed for build id %s: %s", build_id, g_strchomp(complaint));
    return NULL;
}

char *debuginfod_fetch(const char *kind, const char *build_id)
{
    if (!session.was_started)
        start_session();
    if (session.client)
        return fetch_with_library(kind, build_id);
    return session.program ? fetch_with_program(kind, build_id) : NULL;
}
