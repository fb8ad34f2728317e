#include "collector/system/pages.h"

#include <sys/mman.h>

#include "collector/system/syscall.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

size_t page_size;

void *pages_allocate(size_t size)
{
    long start =
        sys_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return sys_failed(start) ? NULL : (void *)start;
}

void pages_free(void *start, size_t size)
{
    sys_call(SYS_munmap, start, size);
}

int pages_protect(void *start, size_t size, int protection)
{
    return sys_call(SYS_mprotect, start, size, protection);
}

void pages_disown(void *start, size_t size)
{
    sys_call(SYS_mmap, start, size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
}

void pages_populate(void *start, size_t size)
{
    if (sys_call(SYS_madvise, start, size, MADV_POPULATE_WRITE) == 0)
        return;
    // Before Linux 5.14. Faults are better taken in one logged pause than among the calls.
    for (size_t offset = 0; offset < size; offset += page_size)
        arch_add((uint64_t *)((char *)start + offset), 0);
}
