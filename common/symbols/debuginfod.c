#include "common/symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "common/cli/command.h"

#define CLIENT_LIBRARY "libdebuginfod.so.1"

// A length of 0 says that the id is in hex. Returns a descriptor, or an errno negated.
typedef int Find(void *client, const char *build_id, int length, char **path);

static struct {
    bool was_tried;
    void *library;
    void *client;
} session;

static bool start_session(void)
{
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    if (!session.was_tried && urls && *urls) {
        session.was_tried = true;
        session.library = dlopen(CLIENT_LIBRARY, RTLD_LAZY);
        void *(*begin)(void) = session.library ? dlsym(session.library, "debuginfod_begin") : NULL;
        session.client = begin ? begin() : NULL;
        if (!session.client)
            command_message("DEBUGINFOD_URLS is set, but " CLIENT_LIBRARY " cannot be loaded");
    }
    return session.client != NULL;
}

char *debuginfod_fetch(DebuginfodKind kind, const char *build_id)
{
    if (!start_session())
        return NULL;
    Find *find =
        dlsym(session.library, kind == DEBUGINFOD_DEBUGINFO ? "debuginfod_find_debuginfo"
                                                            : "debuginfod_find_executable");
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
