#include "collector/modules/module.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>

#include "collector/system/format.h"
#include "collector/system/syscall.h"

const char *module_name(const Module *module)
{
    const char *slash = strrchr(module->path, '/');
    return slash ? slash + 1 : module->path;
}

// The notes hold the build id. Only a file of the same layout gets as far as their being read.
static bool is_loaded_at(const ElfImage *image, const struct link_map *map)
{
    const Elf64_Phdr *dynamic = elf_image_segment(image, PT_DYNAMIC);
    if (!dynamic || map->l_addr + dynamic->p_vaddr != (uintptr_t)map->l_ld)
        return false;
    size_t count;
    const Elf64_Phdr *segments = elf_image_segments(image, &count);
    for (const Elf64_Phdr *note = segments; note < segments + count; note++) {
        const uint8_t *bytes =
            note->p_type == PT_NOTE ? elf_image_bytes(image, note->p_vaddr, note->p_filesz) : NULL;
        if (bytes &&
            memcmp(bytes, (const void *)(map->l_addr + note->p_vaddr), note->p_filesz) != 0)
            return false;
    }
    return true;
}

static void find_extent(const ElfImage *image, Module *module)
{
    uint64_t start = UINT64_MAX, end = 0;
    size_t count;
    const Elf64_Phdr *segments = elf_image_segments(image, &count);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        start = segment->p_vaddr < start ? segment->p_vaddr : start;
        end = segment->p_vaddr + segment->p_memsz > end ? segment->p_vaddr + segment->p_memsz : end;
    }
    module->start = module->bias + start;
    module->end = module->bias + end;
}

static void identify(const char *path, Module *module)
{
    char link[32], target[PATH_MAX] = "";
    int descriptor = sys_call(SYS_openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
    struct stat status = {0};
    sys_call(SYS_fstat, descriptor, &status);
    module->identity = (FileIdentity){status.st_dev, status.st_ino};
    module->modified_ns = status.st_mtim.tv_sec * 1000000000UL + status.st_mtim.tv_nsec;
    format_text(link, sizeof link, "/proc/self/fd/%d", descriptor);
    long length = sys_call(SYS_readlinkat, AT_FDCWD, link, target, sizeof target - 1);
    sys_call(SYS_close, descriptor);
    module->path = length > 0 ? strndup(target, length) : file_absolute_path(path);
}

static ElfImage *try_file(const char *path, const struct link_map *map, Module *found,
                          Problem *problem)
{
    ElfImage *image = elf_image_open(path, problem);
    if (!image)
        return NULL;
    if (!is_loaded_at(image, map)) {
        problem_set(problem, "%s is not the file that was loaded", path);
        elf_image_close(image);
        return NULL;
    }
    identify(path, found);
    found->bias = map->l_addr;
    find_extent(image, found);
    return image;
}

ElfImage *module_open(const struct link_map *map, Module *found, Problem *problem)
{
    *found = (Module){.map = map, .dynamic = map->l_ld};
    const char *name = map->l_name[0] ? map->l_name : (const char *)getauxval(AT_EXECFN);
    // That link is the loader's if the program was started by way of it.
    ElfImage *image = map->l_name[0] ? NULL : try_file("/proc/self/exe", map, found, problem);
    // The copy is opened, as qemu-user with large pages takes the loader's memory for unmapped.
    found->loaded_as = strdup(name ?: "");
    if (!image && name)
        image = try_file(found->loaded_as ?: name, map, found, problem);
    if (image && found->path && found->loaded_as)
        return image;
    if (image)
        problem_set(problem, "out of memory");
    free(found->path);
    free(found->loaded_as);
    elf_image_close(image);
    return NULL;
}
