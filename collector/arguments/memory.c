#include "collector/arguments/memory.h"

#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "collector/system/syscall.h"

enum { MAX_SEGMENTS = 4, MAX_STACK_BYTES = 8 << 20 };

typedef struct {
    uintptr_t first;
    uintptr_t count;
} Pages;

// Only of the program itself, as a library may be unloaded.
static Pages read_only[MAX_SEGMENTS];
// Where the main thread's stack may grow. The kernel places no other mapping there.
static Pages main_stack;

static void learn_segments(const Elf64_Phdr *headers, size_t count)
{
    if (!headers || headers->p_type != PT_PHDR)
        return;
    uintptr_t bias = (uintptr_t)headers - headers->p_vaddr;
    for (size_t i = 0, found = 0; i < count && found < MAX_SEGMENTS; i++) {
        const Elf64_Phdr *header = &headers[i];
        if (header->p_type != PT_LOAD || (header->p_flags & (PF_R | PF_W)) != PF_R ||
            header->p_filesz == 0)
            continue;
        uintptr_t start = bias + header->p_vaddr;
        uintptr_t first = page_number(start);
        read_only[found++] = (Pages){first, page_number(start + header->p_filesz - 1) + 1 - first};
    }
}

void memory_learn_layout(void)
{
    static bool is_learnt;
    if (is_learnt)
        return;
    is_learnt = true;
    learn_segments((const Elf64_Phdr *)getauxval(AT_PHDR), getauxval(AT_PHNUM));
    uintptr_t top = getauxval(AT_RANDOM); // which lies above the first frame
    struct rlimit limit = {0};
    sys_call(SYS_prlimit64, 0, RLIMIT_STACK, 0, &limit);
    // Half, as the arguments and the environment above `top` count against the limit too.
    uintptr_t count =
        page_number(limit.rlim_cur < MAX_STACK_BYTES ? limit.rlim_cur : MAX_STACK_BYTES) / 2;
    if (top)
        main_stack = (Pages){page_number(top) + 1 - count, count};
}

static bool contains(Pages pages, uintptr_t page)
{
    return page - pages.first < pages.count;
}

static bool needs_no_probe(uintptr_t page)
{
    for (size_t i = 0; i < MAX_SEGMENTS; i++) {
        if (contains(read_only[i], page))
            return true;
    }
    uintptr_t innermost = page_number((uintptr_t)__builtin_frame_address(0));
    return contains(main_stack, innermost) && contains(main_stack, page) && page >= innermost;
}

// rt_sigprocmask copies the new mask in before it finds that the operation is invalid. Any other
// answer, such as that of a seccomp filter, counts as unreadable.
static bool kernel_can_read(uintptr_t page)
{
    enum { INVALID_OPERATION = -1, MASK_BYTES = 8 };
    return sys_call(SYS_rt_sigprocmask, INVALID_OPERATION, page * PROBE_PAGE_BYTES, 0,
                    MASK_BYTES) == -EINVAL;
}

static bool page_is_readable(Memory *memory, uintptr_t page)
{
    for (unsigned i = 0; i < PROBE_CACHED_PAGES; i++) {
        if (memory->pages[i] == page)
            return true;
    }
    if (page == 0 || !(needs_no_probe(page) || kernel_can_read(page)))
        return false;
    memory_remember(memory, page * PROBE_PAGE_BYTES);
    return true;
}

bool memory_is_readable(Memory *memory, uintptr_t address, size_t size)
{
    if (size == 0)
        return true;
    uintptr_t last = address + size - 1;
    for (uintptr_t page = page_number(address); page <= page_number(last); page++) {
        if (!page_is_readable(memory, page))
            return false;
    }
    return last >= address;
}

bool memory_measure_string(Memory *memory, uintptr_t address, size_t most, size_t *length)
{
    const char *text = (const char *)address;
    size_t at = 0;
    while (at < most) {
        if (!page_is_readable(memory, page_number(address + at)))
            return false;
        size_t end = at + PROBE_PAGE_BYTES - (address + at) % PROBE_PAGE_BYTES;
        end = end < most ? end : most;
        while (at < end && text[at])
            at++;
        if (at < end)
            break;
    }
    *length = at;
    return true;
}
