// Tells whether the program's memory can be read, without touching it. Another thread can make
// the answer false at once, so what a pointer of the program leads to is read through copies.h.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The smallest page of any supported system.
enum { PROBE_PAGE_BYTES = 4096, PROBE_CACHED_PAGES = 4 };

// What is known to be readable. It holds only while the program's own code is not running.
typedef struct {
    uintptr_t pages[PROBE_CACHED_PAGES]; // by number
    unsigned next;
} Memory;

static inline uintptr_t page_number(uintptr_t address)
{
    return address / PROBE_PAGE_BYTES;
}

static inline void memory_remember(Memory *memory, uintptr_t address)
{
    memory->pages[memory->next++ % PROBE_CACHED_PAGES] = page_number(address);
}

// Forgets all but the page of `address`, which is readable.
static inline void memory_reset(Memory *memory, uintptr_t address)
{
    for (unsigned i = 0; i < PROBE_CACHED_PAGES; i++)
        memory->pages[i] = page_number(address);
    memory->next = 1;
}

// Whether the bytes lie in one of the remembered pages.
static inline bool memory_is_known(const Memory *memory, uintptr_t address, size_t size)
{
    for (unsigned i = 0; i < PROBE_CACHED_PAGES; i++)
        if (memory->pages[i] == page_number(address))
            return address % PROBE_PAGE_BYTES + size <= PROBE_PAGE_BYTES;
    return false;
}

bool memory_is_readable(Memory *memory, uintptr_t address, size_t size);
