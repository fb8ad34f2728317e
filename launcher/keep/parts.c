#include "launcher/keep/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/format/disk_budget.h"
#include "common/format/files.h"
#include "launcher/keep/files.h"

// The other files grow between two measurements, so a ring leaves one part's room free.
enum { PARTS_IN_RING = 32, LARGEST_PART = 1 << 30 };

struct Parts {
    int folder, descriptor; // the latter is the newest part's, or -1
    uint32_t history;
    uint32_t oldest, next; // the parts from the one to before the other exist
    uint64_t size, part_size;
    bool is_ring;
    GArray *sizes;  // of uint64_t: the parts', the oldest first
    uint64_t bytes; // their sum
    uint64_t other_bytes;
    uint64_t end_ns; // of all records so far
};

Parts *parts_new(int folder, uint32_t history, uint64_t size, bool is_ring)
{
    Parts parts = {folder,
                   -1,
                   history,
                   .size = size,
                   .part_size = is_ring ? MIN(size / PARTS_IN_RING, LARGEST_PART) : LARGEST_PART,
                   .is_ring = is_ring,
                   .sizes = g_array_new(false, true, sizeof(uint64_t))};
    return g_memdup2(&parts, sizeof parts);
}

static void close_newest(Parts *parts)
{
    if (parts->descriptor >= 0)
        close(parts->descriptor);
    parts->descriptor = -1;
}

void parts_free(Parts *parts)
{
    close_newest(parts);
    g_array_unref(parts->sizes);
    g_free(parts);
}

static char *name_part(const Parts *parts, uint32_t index)
{
    return g_strdup_printf(FILE_KEPT_PREFIX "%u", parts->history << KEPT_PART_BITS | index);
}

// The newest part stays, since its header tells what was dropped.
static bool make_room(Parts *parts, uint64_t size)
{
    size += parts->other_bytes + (parts->is_ring ? parts->part_size : 0);
    while (parts->bytes + (parts->sizes->len + 1ULL) * DISK_BLOCK + size > parts->size) {
        if (!parts->is_ring || parts->sizes->len < 2) {
            errno = EDQUOT;
            return false;
        }
        g_autofree char *name = name_part(parts, parts->oldest++);
        unlinkat(parts->folder, name, 0);
        parts->bytes -= g_array_index(parts->sizes, uint64_t, 0);
        g_array_remove_index(parts->sizes, 0);
    }
    return true;
}

static bool is_own(const Parts *parts, const char *name)
{
    const char *number = strchr(name, '.');
    if (g_str_has_prefix(name, FILE_HISTORY_PREFIX))
        return strtoul(number + 1, NULL, 10) == parts->history;
    return g_str_has_prefix(name, FILE_KEPT_PREFIX) &&
           strtoul(number + 1, NULL, 10) >> KEPT_PART_BITS == parts->history;
}

void parts_measure_folder(Parts *parts, uint64_t history_bytes)
{
    if (parts->size == UINT64_MAX)
        return;
    int descriptor = openat(parts->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!listing)
        return;
    parts->other_bytes = history_bytes;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (!is_own(parts, entry->d_name) && strcmp(entry->d_name, "..") != 0 &&
            fstatat(parts->folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            parts->other_bytes += status.st_blocks * S_BLKSIZE;
    closedir(listing);
    make_room(parts, 0);
}

static uint64_t *newest_size(const Parts *parts)
{
    return &g_array_index(parts->sizes, uint64_t, parts->sizes->len - 1);
}

static bool append(Parts *parts, const void *bytes, size_t size)
{
    if (!kept_file_append(parts->descriptor, *newest_size(parts), bytes, size))
        return false;
    *newest_size(parts) += size;
    parts->bytes += size;
    return true;
}

// A small ring uses up the numbers within days. The oldest is renamed first, so that the parts are
// in order at any instant. None gets the number 0, which would say that nothing was dropped.
static void renumber(Parts *parts)
{
    for (uint32_t i = 0; i < parts->sizes->len; i++) {
        g_autofree char *old_name = name_part(parts, parts->oldest + i);
        g_autofree char *new_name = name_part(parts, 1 + i);
        renameat(parts->folder, old_name, parts->folder, new_name);
    }
    parts->oldest = 1;
    parts->next = 1 + parts->sizes->len;
}

static bool begin_part(Parts *parts)
{
    close_newest(parts);
    if (parts->next == 1 << KEPT_PART_BITS)
        renumber(parts);
    g_autofree char *name = name_part(parts, parts->next);
    parts->descriptor = kept_file_create(parts->folder, name);
    if (parts->descriptor < 0)
        return false;
    parts->next++;
    g_array_set_size(parts->sizes, parts->sizes->len + 1);
    return true;
}

bool parts_append(Parts *parts, const BlockStart *block, uint64_t end_ns)
{
    bool is_full = parts->descriptor < 0 || *newest_size(parts) >= parts->part_size ||
                   kept_file_is_truncated(parts->descriptor, *newest_size(parts));
    if (is_full && !begin_part(parts))
        return false;
    KeptHeader header = {KEPT_MAGIC, KEPT_VERSION, .earlier_end_ns = parts->end_ns};
    if ((!*newest_size(parts) && !append(parts, &header, sizeof header)) ||
        !make_room(parts, block->size) || !append(parts, block, block->size))
        return false;
    parts->end_ns = MAX(parts->end_ns, end_ns);
    return true;
}
