#include "collector/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include "collector/system/format.h"
#include "collector/system/syscall.h"

enum { FILLER_SIZE = 1 << 16 };

FileIdentity file_identity(int descriptor)
{
    struct stat status = {0};
    sys_call(SYS_fstat, descriptor, &status);
    return (FileIdentity){status.st_dev, status.st_ino};
}

bool file_is(int descriptor, FileIdentity identity, struct stat *status)
{
    *status = (struct stat){0};
    return sys_call(SYS_fstat, descriptor, status) == 0 && status->st_dev == identity.device &&
           status->st_ino == identity.inode;
}

uint64_t file_size_limit(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    sys_call(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    return limit.rlim_cur;
}

long file_read_text(const char *path, char *text, size_t size)
{
    long descriptor = sys_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = descriptor;
    if (descriptor >= 0) {
        length = sys_call(SYS_read, descriptor, text, size - 1);
        sys_call(SYS_close, descriptor);
    }
    text[length > 0 ? length : 0] = '\0';
    return length;
}

static char *filler_bytes(char filler, size_t size)
{
    static char zeros[FILLER_SIZE];
    static char newlines[FILLER_SIZE];
    static size_t newline_count;
    if (!filler)
        return zeros;
    // Filled only as far as needed, since most processes write little.
    if (__atomic_load_n(&newline_count, __ATOMIC_ACQUIRE) < size) {
        memset(newlines, '\n', size);
        __atomic_store_n(&newline_count, size, __ATOMIC_RELEASE);
    }
    return newlines;
}

long file_append_filler(int descriptor, char filler, size_t size)
{
    struct iovec pieces[FILE_FILLER_MOST / FILLER_SIZE];
    char *bytes = filler_bytes(filler, size < FILLER_SIZE ? size : FILLER_SIZE);
    size_t count = 0;
    for (size_t left = size; left; left -= pieces[count++].iov_len)
        pieces[count] = (struct iovec){bytes, left < FILLER_SIZE ? left : FILLER_SIZE};

    // One write, so that the bytes stay together if another process appends too.
    long written = sys_call(SYS_writev, descriptor, pieces, count);
    if (written != (long)size)
        return written < 0 ? written : -ENOSPC;
    long end = sys_call(SYS_lseek, descriptor, 0, SEEK_CUR);
    return end < 0 ? end : end - written;
}

long file_map(int descriptor, uint64_t offset, size_t size)
{
    return sys_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
}

char *file_absolute_path(const char *path)
{
    if (path[0] == '/')
        return strdup(path);
    size_t size = PATH_MAX + strlen(path) + 2;
    char *absolute = calloc(1, size);
    if (!absolute || sys_call(SYS_getcwd, absolute, PATH_MAX) < 0 || absolute[0] != '/') {
        free(absolute);
        return NULL;
    }
    size_t length = absolute[1] ? strlen(absolute) : 0;
    format_text(absolute + length, size - length, "/%s", path);
    return absolute;
}
