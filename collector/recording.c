#include "collector/recording.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "collector/modules/loader.h"
#include "collector/modules/wanted.h"
#include "collector/output/session.h"
#include "collector/process/control.h"
#include "collector/process/ending.h"
#include "collector/process/watchers.h"
#include "collector/settings.h"
#include "collector/sources/sources.h"
#include "collector/system/format.h"
#include "collector/system/message.h"
#include "collector/trace/calibration.h"
#include "collector/trace/details.h"

// Returns the folder of the shipped configurations, in `path`, or NULL.
static const char *find_shipped_folder(char path[static PATH_MAX])
{
    // A tarball, a build, a cross build, and two kinds of installation.
    static const char *const places[] = {"conf", "../conf", "../../conf", "../share/librecord/conf",
                                         "../../share/librecord/conf"};
    const char *library = loader_own_path();
    const char *slash = library ? strrchr(library, '/') : NULL;
    for (size_t i = 0; slash && i < sizeof places / sizeof *places; i++) {
        size_t length = format_text(path, PATH_MAX, "%.*s/%s/posix.conf", (int)(slash - library),
                                    library, places[i]);
        if (sys_call(SYS_faccessat, AT_FDCWD, path, F_OK) == 0) {
            path[length - strlen("/posix.conf")] = '\0';
            return path;
        }
    }
    return NULL;
}

static bool load_configuration(Problem *problem)
{
    char path[PATH_MAX];
    const Config *config = NULL;
    if (settings.configuration &&
        !(config = config_load(settings.configuration, find_shipped_folder(path), problem)))
        return false;
    return wanted_start(config) || problem_set(problem, "out of memory");
}

static bool prepare_stubs(Problem *problem)
{
    int result = sites_start();
    return result == 0 ||
           problem_set(problem,
                       "the kernel does not let this process make code (mprotect: %s), "
                       "as under systemd's MemoryDenyWriteExecute",
                       strerror(-result));
}

bool recording_start(char *const *environment, Problem *problem)
{
    bool are_sound = settings_read(environment, problem);
    message_start(settings.verbose);
    if (!are_sound || !load_configuration(problem) || !prepare_stubs(problem))
        return false;
    clock_start();
    if (!session_start(problem))
        return false;
    message_progress("process %ld records into %s", sys_call(SYS_getpid), settings.folder);

    details_start();
    watchers_start(threads_start());
    if (!session->header.cost_total_ps)
        calibration_run();
    control_start();
    loader_start();
    sources_start();
    ending_start();
    return true;
}
