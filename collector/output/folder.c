#include "collector/output/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>

#include "collector/output/access.h"
#include "collector/system/file.h"
#include "collector/system/format.h"
#include "collector/system/message.h"
#include "collector/system/syscall.h"
#include "common/format/files.h"

// The highest number that keeps the kernel's table at its usual size.
enum { HIGH_DESCRIPTOR = 1023, MOST_USERS = 32 };

static struct {
    const char *path;
    int descriptor;
    FileIdentity identity;
    uint32_t users[MOST_USERS];
    size_t user_count;
} folder = {.path = "", .descriptor = -1};

static int move_high(int descriptor)
{
    struct rlimit limit = {0};
    sys_call(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    long wanted = limit.rlim_cur > HIGH_DESCRIPTOR ? HIGH_DESCRIPTOR : (long)limit.rlim_cur - 1;
    int high = -EMFILE;
    for (int tries = 0; high == -EMFILE && wanted > descriptor && tries < 64; tries++)
        high = sys_call(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, wanted--);
    sys_call(SYS_close, descriptor);
    return high;
}

static int open_by_path(void)
{
    return sys_call(SYS_openat, AT_FDCWD, folder.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int current_descriptor(void)
{
    struct stat status;
    int known = __atomic_load_n(&folder.descriptor, __ATOMIC_RELAXED);
    if (file_is(known, folder.identity, &status))
        return known;
    int reopened = open_by_path();
    if (reopened < 0)
        return reopened;
    if (!file_is(reopened, folder.identity, &status)) {
        sys_call(SYS_close, reopened);
        return -ENOENT;
    }
    reopened = move_high(reopened);
    if (reopened < 0 || reopened == known ||
        __sync_bool_compare_and_swap(&folder.descriptor, known, reopened))
        return reopened;
    sys_call(SYS_close, reopened);
    return __atomic_load_n(&folder.descriptor, __ATOMIC_RELAXED);
}

static bool make_component(const char *path, bool is_last, Problem *problem)
{
    struct stat status = {0};
    long result = sys_call(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW);
    if (result == -ENOENT) {
        result = sys_call(SYS_mkdirat, AT_FDCWD, path, is_last ? 0700 : 0755);
        if (result == -EEXIST)
            result = sys_call(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW);
    }
    if (result < 0)
        return problem_set(problem, "cannot make the folder %s: %s", path, strerror((int)-result));
    if (S_ISLNK(status.st_mode) && status.st_uid != 0 && status.st_uid != sys_call(SYS_geteuid))
        return problem_set(problem, "will not record through %s: it is another user's symlink",
                           path);
    return true;
}

static bool make_path(const char *whole, Problem *problem)
{
    char *path = strdup(whole);
    if (!path)
        return problem_set(problem, "out of memory");
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    bool made = true;
    for (size_t end = 1; made && end <= length; end++) {
        char separator = path[end];
        if (separator != '/' && separator != '\0')
            continue;
        path[end] = '\0';
        made = make_component(path, end == length, problem);
        path[end] = separator;
    }
    free(path);
    return made;
}

bool folder_start(const char *path, Problem *problem)
{
    folder.path = path;
    folder.user_count = 0;
    if (!make_path(path, problem))
        return false;
    int descriptor = open_by_path();
    if (descriptor < 0)
        return problem_set(problem, "cannot record into %s: %s", path, strerror(-descriptor));
    struct stat status = {0};
    sys_call(SYS_fstat, descriptor, &status);
    if (status.st_mode & S_IWOTH) {
        sys_call(SYS_close, descriptor);
        return problem_set(problem,
                           "will not record into %s: everyone may write there; "
                           "set RECORD_OUT_DIR to a new folder inside it",
                           path);
    }
    folder.identity = (FileIdentity){status.st_dev, status.st_ino};
    folder.descriptor = move_high(descriptor);
    return true;
}

void folder_stop(void)
{
    struct stat status;
    if (file_is(folder.descriptor, folder.identity, &status))
        sys_call(SYS_close, folder.descriptor);
    folder.descriptor = -1;
    folder.path = "";
    folder.user_count = 0;
}

static int open_itself(void)
{
    int base = current_descriptor();
    return base < 0 ? base : sys_call(SYS_openat, base, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int folder_lock(void)
{
    int descriptor = open_itself();
    if (descriptor >= 0)
        sys_call(SYS_flock, descriptor, LOCK_EX);
    return descriptor;
}

void folder_unlock(int descriptor)
{
    sys_call(SYS_flock, descriptor, LOCK_UN);
    sys_call(SYS_close, descriptor);
}

static bool is_recording_file(const char *name)
{
    static const char *const prefixes[] = {FILE_NUMBERED_PREFIXES};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        size_t length = strlen(prefixes[i]);
        if (strncmp(name, prefixes[i], length) == 0 && name[length])
            return name[length + strspn(name + length, "0123456789")] == '\0';
    }
    return strcmp(name, FILE_SESSION) == 0;
}

static int make_numbered_subfolder(int base)
{
    char name[16];
    long result = -EEXIST;
    for (unsigned number = 1; result == -EEXIST; number++) {
        format_text(name, sizeof name, "%u", number);
        result = sys_call(SYS_mkdirat, base, name, 0700);
    }
    if (result < 0)
        return result;
    message_progress("the last recording moves to %s/%s", folder.path, name);
    return sys_call(SYS_openat, base, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool folder_set_aside(int lock_descriptor, Problem *problem)
{
    _Alignas(struct dirent64) char entries[4096] = {0};
    int subfolder = -1;
    long result = 0, size;
    while (result >= 0 &&
           (size = sys_call(SYS_getdents64, lock_descriptor, entries, sizeof entries)) > 0) {
        for (long offset = 0; result >= 0 && offset < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            offset += entry->d_reclen;
            if (!is_recording_file(entry->d_name))
                continue;
            if (subfolder < 0)
                result = subfolder = make_numbered_subfolder(lock_descriptor);
            if (subfolder >= 0)
                result = sys_call(SYS_renameat, lock_descriptor, entry->d_name, subfolder,
                                  entry->d_name);
        }
    }
    if (subfolder >= 0)
        sys_call(SYS_close, subfolder);
    return result >= 0 || problem_set(problem, "cannot move the last recording in %s aside: %s",
                                      folder.path, strerror((int)-result));
}

static void grant_to_admitted(int descriptor)
{
    for (size_t i = 0; i < folder.user_count; i++)
        access_grant(descriptor, folder.users[i]);
}

typedef struct {
    char text[32];
} FileName;

static FileName numbered(const char *prefix, uint32_t number)
{
    FileName name;
    format_text(name.text, sizeof name.text, "%s%u", prefix, number);
    return name;
}

int folder_open(const char *name, int flags)
{
    int base = current_descriptor();
    if (base < 0)
        return base;
    // O_NONBLOCK, as an admitted user could have left a FIFO under our name.
    int descriptor =
        sys_call(SYS_openat, base, name,
                 flags | O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return descriptor;
    struct stat status = {0};
    sys_call(SYS_fstat, descriptor, &status);
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1) {
        sys_call(SYS_close, descriptor);
        return -EPERM;
    }
    if (status.st_size == 0) {
        // The program's umask must not lock us out of our own file.
        if ((status.st_mode & 0600) != 0600)
            sys_call(SYS_fchmod, descriptor, 0600);
        grant_to_admitted(descriptor);
    }
    return descriptor;
}

int folder_open_numbered(const char *prefix, uint32_t number, int flags)
{
    return folder_open(numbered(prefix, number).text, flags);
}

void folder_remove_numbered(const char *prefix, uint32_t number)
{
    sys_call(SYS_unlinkat, current_descriptor(), numbered(prefix, number).text, 0);
}

bool folder_admit(uint32_t user)
{
    for (size_t i = 0; i < folder.user_count; i++)
        if (folder.users[i] == user)
            return false;
    if (folder.user_count == MOST_USERS)
        return false;
    folder.users[folder.user_count++] = user;
    int descriptor = open_itself();
    if (descriptor >= 0) {
        access_grant(descriptor, user);
        sys_call(SYS_close, descriptor);
    }
    return true;
}

void folder_share(const char *name)
{
    int descriptor = folder_open(name, 0);
    if (descriptor >= 0) {
        grant_to_admitted(descriptor);
        sys_call(SYS_close, descriptor);
    }
}

void folder_share_numbered(const char *prefix, uint32_t number)
{
    folder_share(numbered(prefix, number).text);
}
