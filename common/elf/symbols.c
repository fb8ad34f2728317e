// The functions in .symtab and .dynsym. The second is found as the loader finds it.
#include "common/elf/image_private.h"

#include <stdlib.h>
#include <string.h>

enum { VERSION_HIDDEN = 0x8000 };

typedef void Visitor(const ElfFunction *, void *);

static const void *loaded_table(const ElfImage *image, uint64_t address, uint64_t count,
                                size_t item_size, size_t alignment)
{
    const uint8_t *table = address ? elf_image_bytes(image, address, count * item_size) : NULL;
    return (uintptr_t)table % alignment ? NULL : table;
}

static const Elf64_Shdr *section_of_type(const ElfImage *image, uint32_t type)
{
    for (size_t i = 0; i < image->section_count; i++)
        if (image->sections[i].sh_type == type)
            return &image->sections[i];
    return NULL;
}

// The table holds no count: the last symbol ends the chain that starts last.
static uint32_t count_by_gnu_hash(const ElfImage *image, uint64_t address)
{
    const uint32_t *header = loaded_table(image, address, 4, 4, 4);
    if (!header)
        return 0;
    uint64_t bucket_count = header[0], first_hashed = header[1], bloom_words = header[2];
    uint64_t buckets_address = address + 16 + 8 * bloom_words;
    const uint32_t *buckets = loaded_table(image, buckets_address, bucket_count, 4, 4);
    uint64_t last = 0;
    for (size_t i = 0; buckets && i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first_hashed)
        return first_hashed;
    for (;; last++) {
        uint64_t link_address = buckets_address + 4 * (bucket_count + last - first_hashed);
        const uint32_t *link = loaded_table(image, link_address, 1, 4, 4);
        if (!link || (*link & 1))
            return link ? last + 1 : 0;
    }
}

static uint32_t dynamic_symbol_count(const ElfImage *image)
{
    const Elf64_Shdr *section = section_of_type(image, SHT_DYNSYM);
    if (section)
        return section->sh_size / sizeof(Elf64_Sym);
    const uint32_t *hash = loaded_table(image, elf_image_dynamic_value(image, DT_HASH), 2, 4, 4);
    return hash ? hash[1] : count_by_gnu_hash(image, elf_image_dynamic_value(image, DT_GNU_HASH));
}

static bool read_function(const Elf64_Sym *symbol, ElfStrings names, ElfFunction *function)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
        symbol->st_shndx == SHN_ABS || !symbol->st_name || symbol->st_name >= names.size)
        return false;
    unsigned visibility = ELF64_ST_VISIBILITY(symbol->st_other);
    *function = (ElfFunction){
        .name = names.text + symbol->st_name,
        .address = symbol->st_value,
        .size = symbol->st_size,
        .is_ifunc = type == STT_GNU_IFUNC,
        .is_exported = ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
                       (visibility == STV_DEFAULT || visibility == STV_PROTECTED),
    };
    return true;
}

static void visit_dynamic(const ElfImage *image, Visitor *visit, void *context)
{
    uint32_t count = dynamic_symbol_count(image);
    const Elf64_Sym *symbols =
        loaded_table(image, elf_image_dynamic_value(image, DT_SYMTAB), count, sizeof *symbols, 8);
    const uint16_t *versions =
        loaded_table(image, elf_image_dynamic_value(image, DT_VERSYM), count, 2, 2);
    ElfStrings names = elf_image_dynamic_strings(image);
    for (size_t i = 0; symbols && i < count; i++) {
        ElfFunction function;
        if (!read_function(&symbols[i], names, &function))
            continue;
        function.is_old_version = versions && (versions[i] & VERSION_HIDDEN);
        visit(&function, context);
    }
}

// gcc writes `name.cold` or `name.cold.N`; LLVM and BOLT write the same.
static bool is_cold_part(const char *name)
{
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        if (strncmp(dot, ".cold", 5) == 0 &&
            (!dot[5] || (dot[5] == '.' && dot[6] >= '0' && dot[6] <= '9')))
            return true;
    return false;
}

// .symtab spells versions out: name@OLD and name@@CURRENT. Returns false when out of memory.
static bool cut_version(ElfImage *image, ElfStrings names, ElfFunction *function)
{
    const char *at = strchr(function->name, '@');
    if (!at)
        return true;
    if (!image->unversioned_names) {
        image->unversioned_names = malloc(names.size);
        if (!image->unversioned_names)
            return false;
        memcpy(image->unversioned_names, names.text, names.size);
    }
    image->unversioned_names[at - names.text] = '\0';
    function->name = image->unversioned_names + (function->name - names.text);
    function->is_old_version = at[1] != '@';
    return true;
}

static void visit_static(ElfImage *image, bool cold, Visitor *visit, void *context)
{
    const Elf64_Shdr *section = section_of_type(image, SHT_SYMTAB);
    if (!section)
        return;
    size_t count = section->sh_size / sizeof(Elf64_Sym);
    const Elf64_Sym *symbols =
        elf_image_table(image, section->sh_offset, count, sizeof *symbols, 8);
    ElfStrings names = elf_image_section_strings(image, section->sh_link);
    for (size_t i = 0; symbols && i < count; i++) {
        ElfFunction function;
        if (read_function(&symbols[i], names, &function) && is_cold_part(function.name) == cold &&
            cut_version(image, names, &function))
            visit(&function, context);
    }
}

void elf_image_each_function(ElfImage *image, Visitor *visit, void *context)
{
    visit_dynamic(image, visit, context);
    visit_static(image, false, visit, context);
}

void elf_image_each_cold_part(ElfImage *image, Visitor *visit, void *context)
{
    visit_static(image, true, visit, context);
}
