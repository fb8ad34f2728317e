#include "collector/sources/waits/futexes.h"

#include <stdlib.h>
#include <string.h>

#include "collector/runtime/guard.h"
#include "collector/sources/waits/proc.h"
#include "collector/system/format.h"
#include "collector/system/lock.h"
#include "collector/system/mappings.h"
#include "collector/system/random.h"

enum { KNOWN_MAPPINGS = 32 };

typedef struct {
    uint64_t start;
    uint64_t end; // 0 once it is forgotten
    uint64_t offset;
    uint64_t file; // 0 for a private mapping
    char path[WAIT_LONGEST_NAME + 1];
} KnownMapping;

// Reading the kernel's list takes far longer than a wait may.
static struct {
    Lock lock;
    unsigned added;
    KnownMapping mappings[KNOWN_MAPPINGS];
} known;

static unsigned count_known(void)
{
    return known.added < KNOWN_MAPPINGS ? known.added : KNOWN_MAPPINGS;
}

static const KnownMapping *find_mapping(uint64_t address)
{
    for (const KnownMapping *each = known.mappings; each < known.mappings + count_known(); each++)
        if (address >= each->start && address < each->end)
            return each;
    if (!proc_begin())
        return NULL;
    Mapping mapping;
    bool is_mapped = mappings_find(address, &mapping) && mapping.start <= address;
    proc_end();
    KnownMapping *added = is_mapped ? &known.mappings[known.added++ % KNOWN_MAPPINGS] : NULL;
    if (added) {
        uint64_t file = random_mix(random_mix(mapping.file.device) + mapping.file.inode) | 1;
        *added = (KnownMapping){mapping.start, mapping.end, mapping.offset,
                                .file = mapping.is_shared ? file : 0};
        format_text(added->path, sizeof added->path, "%s", mapping.path ?: "");
    }
    free(mapping.path);
    return added;
}

WaitObject futex_identify(uint32_t pid, uint64_t address, bool is_private,
                          char name[WAIT_LONGEST_NAME + 1])
{
    WaitObject object = wait_object(OBJECT_FUTEX, pid, address);
    if (is_private)
        return object;
    Guard guard = guard_enter_deaf();
    lock_acquire(&known.lock);
    const KnownMapping *mapping = find_mapping(address);
    if (mapping && mapping->file) {
        object = wait_object(OBJECT_SHARED_FUTEX, mapping->file,
                             address - mapping->start + mapping->offset);
        // Anonymous shared memory goes by this name.
        bool has_path = mapping->path[0] && strcmp(mapping->path, "/dev/zero") != 0;
        format_text(name, WAIT_LONGEST_NAME + 1, "%s+0x%lx",
                    has_path ? mapping->path : "shared memory", object.id);
    }
    lock_release(&known.lock);
    guard_leave(guard);
    return object;
}

void futexes_forget(uint64_t start, uint64_t size)
{
    for (KnownMapping *each = known.mappings; each < known.mappings + count_known(); each++)
        if (start < each->end && (each->start <= start || each->start - start < size))
            __atomic_store_n(&each->end, 0, __ATOMIC_RELAXED);
}

void futexes_restart_after_fork(void)
{
    if (!lock_try(&known.lock))
        known.added = 0;
    known.lock = (Lock){0};
}
