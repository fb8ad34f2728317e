#include "analyzer/read/folder.h"

#include <dirent.h>
#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "analyzer/read/bytes.h"
#include "analyzer/read/span.h"
#include "common/cli/command.h"
#include "common/format/files.h"

static bool is_numbered(const char *name, const char *prefix, uint32_t *number)
{
    uint64_t value;
    if (!g_str_has_prefix(name, prefix) || !span_to_number(span_of(name + strlen(prefix)), &value))
        return false;
    *number = value;
    return value <= UINT32_MAX;
}

static int compare_numbers(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static int compare_paths(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static bool list_files(Folder *folder, GError **error)
{
    DIR *listing = opendir(folder->path);
    if (!listing)
        return folder->is_one_file ||
               command_fail(error, "cannot read %s: %s", folder->path, g_strerror(errno));
    for (const struct dirent *entry; (entry = readdir(listing));) {
        uint32_t number;
        if (is_numbered(entry->d_name, FILE_LEDGER_PREFIX, &number))
            g_array_append_val(folder->ledgers, number);
        else if (is_numbered(entry->d_name, FILE_CATALOG_PREFIX, &number))
            g_array_append_val(folder->catalogs, number);
        else if (!folder->is_one_file && (is_numbered(entry->d_name, FILE_TEXT_PREFIX, &number) ||
                                          is_numbered(entry->d_name, FILE_BINARY_PREFIX, &number)))
            g_ptr_array_add(folder->record_paths,
                            g_build_filename(folder->path, entry->d_name, NULL));
    }
    closedir(listing);
    g_array_sort(folder->ledgers, compare_numbers);
    g_array_sort(folder->catalogs, compare_numbers);
    g_ptr_array_sort(folder->record_paths, compare_paths);
    return true;
}

static bool try_lock(int descriptor, int kind)
{
    return flock(descriptor, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

// Recording processes share the lock. An exclusive holder is only asking the same question.
static bool has_recorders(int descriptor)
{
    return !try_lock(descriptor, LOCK_EX) && try_lock(descriptor, LOCK_SH) &&
           !try_lock(descriptor, LOCK_EX);
}

static bool read_session(Folder *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder->path, FILE_SESSION, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    g_auto(ByteFile) file = {0};
    SessionHeader header;
    if (!byte_file_open(&file, path, error) ||
        !byte_file_read(&file, 0, &header, sizeof header, 0, error))
        return false;
    // Other tools' recordings have none, and may lie beside any file of this name.
    if (memcmp(header.magic, SESSION_MAGIC, sizeof header.magic) != 0)
        return true;
    if (header.version != SESSION_VERSION)
        return command_fail(error, "%s: recording version %u; this analyze reads version %d", path,
                            header.version, SESSION_VERSION);
    header.host[sizeof header.host - 1] = header.boot_id[sizeof header.boot_id - 1] = '\0';
    folder->session = header;
    folder->has_session = true;
    folder->is_live = has_recorders(file.descriptor);
    return true;
}

Folder *folder_open(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        command_fail(error, "cannot read the recording %s: %s", path, g_strerror(errno));
        return NULL;
    }
    g_autoptr(Folder) folder = g_new0(Folder, 1);
    folder->is_one_file = !S_ISDIR(status.st_mode);
    folder->path = folder->is_one_file ? g_path_get_dirname(path) : g_strdup(path);
    folder->record_paths = g_ptr_array_new_with_free_func(g_free);
    folder->ledgers = g_array_new(false, false, sizeof(uint32_t));
    folder->catalogs = g_array_new(false, false, sizeof(uint32_t));
    if (folder->is_one_file)
        g_ptr_array_add(folder->record_paths, g_strdup(path));
    if (!read_session(folder, error) || !list_files(folder, error))
        return NULL;
    if (!folder->record_paths->len && !folder->has_session && !folder->ledgers->len) {
        command_fail(error, "%s is not a recording: it has no " FILE_TEXT_PREFIX "<tid> files",
                     path);
        return NULL;
    }
    return g_steal_pointer(&folder);
}

void folder_free(Folder *folder)
{
    if (!folder)
        return;
    g_ptr_array_unref(folder->record_paths);
    g_array_unref(folder->ledgers);
    g_array_unref(folder->catalogs);
    g_free(folder->path);
    g_free(folder);
}
