#include "analyzer/read/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cli/command.h"

static bool fail_to_read(const char *path, GError **error)
{
    return command_fail(error, "cannot read %s: %s", path, g_strerror(errno));
}

bool byte_file_open(ByteFile *file, const char *path, GError **error)
{
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    *file = (ByteFile){.path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) < 0)
        return fail_to_read(path, error);
    if (!S_ISREG(status.st_mode))
        return command_fail(error, "cannot read %s: not a regular file", path);
    file->size = status.st_size;
    return true;
}

void byte_file_close(ByteFile *file)
{
    if (file->path && file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

bool byte_file_read(const ByteFile *file, uint64_t offset, void *bytes, size_t length, char padding,
                    GError **error)
{
    size_t done = 0;
    while (done < length) {
        ssize_t count = pread(file->descriptor, (char *)bytes + done, length - done, offset + done);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return fail_to_read(file->path, error);
        done += MAX(count, 0);
    }
    memset((char *)bytes + done, padding, length - done);
    return true;
}

bool byte_file_find_end(const ByteFile *file, char padding, uint64_t *end, GError **error)
{
    char bytes[16384];
    for (*end = file->size; *end > 0;) {
        size_t length = MIN(*end, sizeof bytes);
        if (!byte_file_read(file, *end - length, bytes, length, padding, error))
            return false;
        size_t kept = length;
        while (kept > 0 && (bytes[kept - 1] == padding || bytes[kept - 1] == '\0'))
            kept--;
        *end -= length - kept;
        if (kept > 0)
            break;
    }
    return true;
}
