// Memory straight from the kernel.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

extern size_t page_size;

static inline uintptr_t page_floor(uintptr_t value)
{
    return value & -page_size;
}

static inline uintptr_t page_ceiling(uintptr_t value)
{
    return page_floor(value + page_size - 1);
}

// Zeroed and writable, or NULL.
void *pages_allocate(size_t size);
void pages_free(void *start, size_t size);
// Returns 0 or -errno.
int pages_protect(void *start, size_t size, int protection);
// Puts private zeroed pages in the place of a mapping, so that late writes do no harm.
void pages_disown(void *start, size_t size);
// Faults a writable mapping in, which is quicker all at once.
void pages_populate(void *start, size_t size);
