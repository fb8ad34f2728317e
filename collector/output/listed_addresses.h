// An address in a record means what the hook list says of it. That names each module once, and no
// place twice, so an address keeps one meaning throughout.
//
// Usually a module is listed where it lies. But one that is loaded again may lie elsewhere, and in
// a crowded recording (session.h) a module is listed at a place that depends only on its file, so
// that all runs of a program can share a hook list, a ledger and journals. Addresses in such a
// module are *shifted* before they are written.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Emptied and used again, but never freed, so that readers need no lock.
typedef struct Shift {
    uintptr_t start;
    uintptr_t size; // 0 while it is not in use
    uint64_t listed_start;
    struct Shift *next;
} Shift;

extern Shift *listed_shifts __attribute__((visibility("hidden")));

static inline bool shift_covers(const Shift *shift, uint64_t address)
{
    uintptr_t size = __atomic_load_n(&shift->size, __ATOMIC_ACQUIRE);
    return address - shift->start < size;
}

static inline Shift *shift_find(uint64_t address)
{
    Shift *shift = __atomic_load_n(&listed_shifts, __ATOMIC_ACQUIRE);
    while (__builtin_expect(shift != NULL, false) && !shift_covers(shift, address))
        shift = shift->next;
    return shift;
}

// These two take no lock, and suit a signal handler.
static inline uint64_t listed_address(uint64_t address)
{
    const Shift *shift = shift_find(address);
    return shift ? address - shift->start + shift->listed_start : address;
}

void listed_addresses_convert(uint64_t *addresses, size_t count);

// Where the vDSO counts as lying. Both are 0 if there is none.
void listed_addresses_find_vdso(uint64_t *start, uint64_t *end);

// The rest needs the collector's lock.

// A place that no memory of a process has, for the module with this hash.
uint64_t listed_addresses_invent(uint64_t hash);
// Says where the module that now lies from `start` to `end` is listed.
void listed_addresses_set(uintptr_t start, uintptr_t end, uint64_t listed_start);
// For a module that has been unloaded.
void listed_addresses_unset(uintptr_t start);
