#include "collector/sources/waits/waiters.h"

#include <errno.h>
#include <string.h>
#include <sys/shm.h>

#include "collector/output/session.h"
#include "collector/system/syscall.h"

enum {
    SLOTS = 1 << WAITERS_SLOT_BITS,
    // Enough to wake a pool of threads that were all waiting before the recording.
    FIRST_WAKES = 64,
};

typedef struct {
    char token[sizeof session->token];
    _Alignas(64) WaitersSlot slots[SLOTS];
} SharedTable;

// Serves a process that can have no segment, and any thread that comes after the close.
static WaitersSlot own_slots[SLOTS];
static SharedTable *shared;

Waiters waiters = {.slots = own_slots};

// The number may be another program's by now, or belong to another IPC namespace.
static SharedTable *attach(int id)
{
    struct shmid_ds status = {0};
    if (sys_call(SYS_shmctl, id, IPC_STAT, &status) < 0 || status.shm_segsz != sizeof(SharedTable))
        return NULL;
    long address = sys_call(SYS_shmat, id, NULL, 0);
    if (sys_failed(address))
        return NULL;
    if (memcmp((void *)address, session->token, sizeof session->token) == 0)
        return (SharedTable *)address;
    sys_call(SYS_shmdt, address);
    return NULL;
}

// Not a file, whose pages would fault after each write-back. Linux lets others attach a segment
// that is marked for removal, and removes it with its last user.
static SharedTable *create(int *id)
{
    *id = sys_call(SYS_shmget, IPC_PRIVATE, sizeof(SharedTable), IPC_CREAT | 0600);
    if (*id < 0)
        return NULL;
    long address = sys_call(SYS_shmat, *id, NULL, 0);
    sys_call(SYS_shmctl, *id, IPC_RMID, NULL);
    return sys_failed(address) ? NULL
                               : memcpy((void *)address, session->token, sizeof session->token);
}

static SharedTable *find_or_create(bool *is_apart)
{
    uint32_t known = __atomic_load_n(&session->waiters_segment, __ATOMIC_ACQUIRE);
    for (;;) {
        SharedTable *table = known ? attach((int)known - 1) : NULL;
        if (table)
            return table;
        struct shmid_ds status;
        *is_apart = known && sys_call(SYS_shmctl, known - 1, IPC_STAT, &status) == -EACCES;
        int id;
        table = create(&id);
        if (!table || *is_apart ||
            __atomic_compare_exchange_n(&session->waiters_segment, &known, id + 1, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return table;
        sys_call(SYS_shmdt, table);
    }
}

bool waiters_open(uint64_t long_ns, bool knows_all)
{
    bool is_apart = false;
    shared = find_or_create(&is_apart);
    waiters = (Waiters){shared ? shared->slots : own_slots, long_ns, knows_all ? 0 : FIRST_WAKES};
    if (!shared)
        memset(own_slots, 0, sizeof own_slots);
    return shared && !is_apart;
}

void waiters_admit(uint32_t user)
{
    struct shmid_ds status = {0};
    int id = (int)session->waiters_segment - 1;
    if (!shared || sys_call(SYS_shmctl, id, IPC_STAT, &status) < 0 || status.shm_perm.uid != 0 ||
        status.shm_cpid != sys_call(SYS_getpid))
        return;
    status.shm_perm.uid = user;
    sys_call(SYS_shmctl, id, IPC_SET, &status);
}

void waiters_close(void)
{
    waiters.slots = own_slots;
    if (shared)
        sys_call(SYS_shmdt, shared);
    shared = NULL;
}

void waiters_add_watcher(WaitersKey object, WaitersKey watcher)
{
    uint32_t *watchers = waiters_slot(object)->watchers;
    uint32_t entry = waiters_entry(object, watcher);
    for (size_t i = 0; i < WAITERS_WATCHERS; i++)
        if (__atomic_load_n(&watchers[i], __ATOMIC_RELAXED) == entry)
            return;
    // The oldest drops out, unless there is a gap.
    for (size_t i = 0; i < WAITERS_WATCHERS && entry; i++)
        entry = __atomic_exchange_n(&watchers[i], entry, __ATOMIC_RELAXED);
}

void waiters_unwatch(WaitersKey object, WaitersKey watcher)
{
    uint32_t *watchers = waiters_slot(object)->watchers;
    for (size_t i = 0; i < WAITERS_WATCHERS; i++)
        if (__atomic_load_n(&watchers[i], __ATOMIC_RELAXED) == waiters_entry(object, watcher))
            __atomic_store_n(&watchers[i], 0, __ATOMIC_RELAXED);
}

static inline bool has_long_wait(const WaitersSlot *slot, uint64_t start_ns, uint64_t now)
{
    return (__atomic_load_n(&slot->count, __ATOMIC_ACQUIRE) &&
            now >= __atomic_load_n(&slot->since_ns, __ATOMIC_RELAXED) + waiters.long_ns) ||
           __atomic_load_n(&slot->left_ns, __ATOMIC_RELAXED) >= start_ns;
}

bool waiters_look_closely(WaitersKey object, uint64_t start_ns, uint64_t now)
{
    WaitersSlot *slot = waiters_slot(object);
    if (has_long_wait(slot, start_ns, now))
        return true;
    for (size_t i = 0; i < WAITERS_WATCHERS; i++) {
        uint32_t entry = __atomic_load_n(&slot->watchers[i], __ATOMIC_RELAXED);
        if ((entry ^ object) < SLOTS && has_long_wait(waiters_slot(entry), start_ns, now))
            return true;
    }
    return slot->wakes < waiters.first_wakes && ++slot->wakes;
}
