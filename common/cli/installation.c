#include "common/cli/installation.h"

#include <glib.h>

// The first of `folders`, which are relative to the command's own, that holds `file`.
static char *find_folder_with(const char *file, const char *const *folders)
{
    g_autofree char *command = g_file_read_link("/proc/self/exe", NULL);
    if (!command)
        return NULL;
    g_autofree char *home = g_path_get_dirname(command);
    for (; *folders; folders++) {
        g_autofree char *path = g_build_filename(home, *folders, file, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_canonicalize_filename(*folders, home);
    }
    return NULL;
}

static char *find_file(const char *file, const char *const *folders)
{
    g_autofree char *folder = find_folder_with(file, folders);
    return folder ? g_build_filename(folder, file, NULL) : NULL;
}

char *installation_find_library(void)
{
    return find_file("librecord.so", (const char *const[]){".", "../lib", "../lib64", NULL});
}

char *installation_find_configurations(void)
{
    static const char *const folders[] = {"conf", "../share/librecord/conf", "../conf",
                                          "../../conf", NULL};
    return find_folder_with("posix.conf", folders);
}

char *installation_find_command(const char *name)
{
    return find_file(name, (const char *const[]){".", NULL});
}
