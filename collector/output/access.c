#include "collector/output/access.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "collector/system/syscall.h"

// The kernel's form of a list: linux/posix_acl_xattr.h. Entries are sorted by tag, then by id.
#define ACL_ATTRIBUTE "system.posix_acl_access"
enum { ACL_VERSION = 2, MOST_ENTRIES = 64, NO_ID = -1 };
enum { TAG_OWNER = 1, TAG_USER = 2, TAG_OWNING_GROUP = 4, TAG_MASK = 0x10, TAG_OTHERS = 0x20 };

typedef struct {
    uint16_t tag;
    uint16_t permissions;
    uint32_t id;
} Entry;

typedef struct {
    uint32_t version;
    Entry entries[MOST_ENTRIES];
} List;

// Returns the number of entries.
static size_t read_list(int descriptor, mode_t mode, List *list)
{
    long size =
        sys_call(SYS_fgetxattr, descriptor, ACL_ATTRIBUTE, list, sizeof *list - 2 * sizeof(Entry));
    if (size > 0)
        return (size - sizeof list->version) / sizeof(Entry);
    list->version = ACL_VERSION;
    list->entries[0] = (Entry){TAG_OWNER, mode >> 6 & 7, NO_ID};
    list->entries[1] = (Entry){TAG_OWNING_GROUP, mode >> 3 & 7, NO_ID};
    list->entries[2] = (Entry){TAG_OTHERS, mode & 7, NO_ID};
    return 3;
}

static size_t add_entry(List *list, size_t count, Entry added)
{
    Entry *entry = list->entries, *end = entry + count;
    while (entry < end &&
           (entry->tag < added.tag || (entry->tag == added.tag && entry->id < added.id)))
        entry++;
    if (entry < end && entry->tag == added.tag && entry->id == added.id) {
        entry->permissions |= added.permissions;
        return count;
    }
    memmove(entry + 1, entry, (end - entry) * sizeof *entry);
    *entry = added;
    return count + 1;
}

void access_grant(int descriptor, uint32_t user)
{
    struct stat status = {0};
    sys_call(SYS_fstat, descriptor, &status);
    List *list = status.st_uid == user ? NULL : calloc(1, sizeof *list);
    if (!list)
        return;
    uint16_t permissions = S_ISDIR(status.st_mode) ? 7 : 6;
    size_t count = read_list(descriptor, status.st_mode, list);
    count = add_entry(list, count, (Entry){TAG_USER, permissions, user});
    count = add_entry(list, count, (Entry){TAG_MASK, permissions, NO_ID});
    if (sys_call(SYS_fsetxattr, descriptor, ACL_ATTRIBUTE, list,
                 sizeof list->version + count * sizeof(Entry), 0) == -EOPNOTSUPP)
        sys_call(SYS_fchown, descriptor, user, -1);
    free(list);
}
