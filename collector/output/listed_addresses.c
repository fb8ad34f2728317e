#include "collector/output/listed_addresses.h"

#include <stdlib.h>

#include "collector/system/pages.h"
#include "collector/system/random.h"
#include "collector/system/vdso.h"

Shift *listed_shifts;

void listed_addresses_convert(uint64_t *addresses, size_t count)
{
    const Shift *shift = NULL;
    for (size_t i = 0; listed_shifts && i < count; i++) {
        if (!shift || !shift_covers(shift, addresses[i]))
            shift = shift_find(addresses[i]);
        if (shift)
            addresses[i] += shift->listed_start - shift->start;
    }
}

void listed_addresses_find_vdso(uint64_t *start, uint64_t *end)
{
    size_t size;
    *start = listed_address((uintptr_t)vdso_find(&size));
    *end = *start + page_ceiling(size);
}

// Above every CPU's user addresses, and still positive for a tool that takes it as signed.
uint64_t listed_addresses_invent(uint64_t hash)
{
    return (uint64_t)1 << 62 | random_mix(hash) >> 35 << 32;
}

void listed_addresses_unset(uintptr_t start)
{
    Shift *shift = shift_find(start);
    if (shift)
        __atomic_store_n(&shift->size, 0, __ATOMIC_RELEASE);
}

void listed_addresses_set(uintptr_t start, uintptr_t end, uint64_t listed_start)
{
    listed_addresses_unset(start);
    if (start == listed_start)
        return;
    Shift *shift = listed_shifts;
    while (shift && shift->size)
        shift = shift->next;
    if (!shift) {
        shift = calloc(1, sizeof *shift);
        if (!shift)
            return;
        shift->next = listed_shifts;
        __atomic_store_n(&listed_shifts, shift, __ATOMIC_RELEASE);
    }
    shift->start = start;
    shift->listed_start = listed_start;
    __atomic_store_n(&shift->size, end - start, __ATOMIC_RELEASE);
}
