#include "collector/stacks/code_map.h"

#include "collector/system/pages.h"
#include "collector/system/vdso.h"

uint64_t code_map_generation;

static struct {
    CodeMap *current; // the older ones are freed once there is no reader
    unsigned readers;
    CodeRange vdso;
} maps;

static void open_vdso(void)
{
    size_t size;
    const Elf64_Ehdr *header = vdso_find(&size);
    if (!header || maps.vdso.image)
        return;
    Problem problem;
    ElfImage *image = elf_image_from_memory(header, size, "the vDSO", &problem);
    const Elf64_Phdr *segment = image ? elf_image_segment(image, PT_LOAD) : NULL;
    uintptr_t start = (uintptr_t)header;
    if (segment)
        maps.vdso = (CodeRange){start, start + page_ceiling(size), start - segment->p_vaddr,
                                .image = image, .frames = elf_frames_new(image)};
}

static int compare_ranges(const void *left, const void *right)
{
    uintptr_t a = ((const CodeRange *)left)->start, b = ((const CodeRange *)right)->start;
    return (a > b) - (a < b);
}

// Frees the maps that are older than `newer`, and the files that no later map has taken over.
static void free_older(CodeMap *newer)
{
    for (const CodeMap *heir = newer; heir->older; heir = heir->older) {
        for (size_t i = 0; i < heir->older->ranges.count; i++) {
            const CodeRange *range = &heir->older->ranges.items[i];
            const CodeRange *kept = code_map_find(heir, range->start);
            if (range->kind == CODE_OF_PATCHES || !range->image || !range->hooks ||
                (kept && kept->image == range->image))
                continue;
            if (range->frames)
                elf_frames_free(range->frames);
            elf_image_close(range->image);
        }
    }
    for (CodeMap *map; (map = newer->older);) {
        newer->older = map->older;
        free(map->ranges.items);
        free(map);
    }
}

CodeMap *code_map_begin(void)
{
    CodeMap *map = calloc(1, sizeof *map);
    if (!map)
        return NULL;
    map->older = maps.current;
    map->generation = map->older ? map->older->generation + 1 : 1;
    open_vdso();
    if (maps.vdso.image)
        (void)vector_add(&map->ranges, maps.vdso);
    return map;
}

void code_map_publish(CodeMap *map)
{
    if (map->ranges.count)
        qsort(map->ranges.items, map->ranges.count, sizeof(CodeRange), compare_ranges);
    __atomic_store_n(&maps.current, map, __ATOMIC_SEQ_CST);
    __atomic_store_n(&code_map_generation, map->generation, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&maps.readers, __ATOMIC_SEQ_CST))
        free_older(map);
}

const CodeMap *code_map_hold(void)
{
    __atomic_add_fetch(&maps.readers, 1, __ATOMIC_SEQ_CST);
    return __atomic_load_n(&maps.current, __ATOMIC_SEQ_CST);
}

void code_map_release(void)
{
    __atomic_sub_fetch(&maps.readers, 1, __ATOMIC_SEQ_CST);
}

void code_map_restart_after_fork(void)
{
    maps.readers = 0;
    // Another thread may have been freeing them.
    if (maps.current)
        maps.current->older = NULL;
}

const CodeRange *code_map_find(const CodeMap *map, uintptr_t address)
{
    for (size_t low = 0, high = map->ranges.count; low < high;) {
        size_t middle = (low + high) / 2;
        const CodeRange *range = &map->ranges.items[middle];
        if (address < range->start)
            high = middle;
        else if (address >= range->end)
            low = middle + 1;
        else
            return range;
    }
    return NULL;
}
