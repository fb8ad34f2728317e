#include "common/patch/managed.h"

ManagedCode patch_find_managed_code(const ElfImage *image)
{
    if (elf_image_has_go_code(image))
        return (ManagedCode){0, UINT64_MAX, true, "it is Go code, whose stacks move"};
    if (elf_image_section(image, ".svm_heap"))
        return (ManagedCode){0, UINT64_MAX, true,
                             "it is Java code, whose stacks GraalVM walks by its own tables"};
    const Elf64_Shdr *section = elf_image_section(image, "__managedcode");
    if (section)
        return (ManagedCode){section->sh_addr, section->sh_addr + section->sh_size, false,
                             "it is .NET code, whose stacks its runtime walks by its own tables"};
    section = elf_image_exports_object(image, "mono_aot_file_info")
                  ? elf_image_section(image, ".text")
                  : NULL;
    if (section)
        return (ManagedCode){section->sh_addr, section->sh_addr + section->sh_size, false,
                             "it is code that Mono compiled, and reads back"};
    return (ManagedCode){0};
}
