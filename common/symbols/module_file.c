#include "common/symbols/module_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/cli/command.h"
#include "common/symbols/module_insides.h"

static bool lies_in_file(const ModuleFile *file, uint64_t offset, uint64_t size)
{
    uint64_t file_size = file->status.st_size;
    return offset <= file_size && size <= file_size - offset;
}

// These return what is wrong with the file, to follow its name, or NULL.
static const char *check_magic(const char *start, size_t length)
{
    if (length == 0)
        return "is empty";
    if (length >= 2 && memcmp(start, "#!", 2) == 0)
        return "is a script, not an ELF file; name the program that it runs";
    if (length >= 7 && memcmp(start, "!<arch>", 7) == 0)
        return "is a static library; name the program that it is linked into";
    if (length < SELFMAG || memcmp(start, ELFMAG, SELFMAG) != 0)
        return "is not an ELF file";
    return length < sizeof(Elf64_Ehdr) ? "is truncated" : NULL;
}

static const char *check_header(const ModuleFile *file, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return "is a 32-bit ELF file; only 64-bit ones are supported";
    if (header->e_ident[EI_DATA] == ELFDATA2MSB)
        return "is a big-endian ELF file; only little-endian ones are supported";
    if (header->e_type == ET_CORE)
        return "is a core dump; name the program that it came from";
    if (!lies_in_file(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)) ||
        !lies_in_file(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return "is truncated";
    return NULL;
}

static const char *read_sections(ModuleFile *file)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            return "has a damaged section table";
        if (header.sh_type == SHT_NOBITS) {
            file->has_code &= !(header.sh_flags & SHF_EXECINSTR) || header.sh_size == 0;
            continue;
        }
        if (!lies_in_file(file, header.sh_offset, header.sh_size))
            return "is truncated";
        const char *name = elf_strptr(file->elf, names, header.sh_name);
        file->has_symtab |= header.sh_type == SHT_SYMTAB;
        file->has_dwarf |= !g_strcmp0(name, ".debug_info") || !g_strcmp0(name, ".zdebug_info");
    }
    return NULL;
}

static Elf_Data *data_in_file(const ModuleFile *file, uint64_t offset, uint64_t size, Elf_Type type)
{
    if (size == 0 || !lies_in_file(file, offset, size))
        return NULL;
    return elf_getdata_rawchunk(file->elf, (int64_t)offset, size, type);
}

static const char *read_segments(ModuleFile *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t offset = segment.p_offset, size = segment.p_filesz;
        if (segment.p_type == PT_LOAD && size > 0 && !lies_in_file(file, offset, size))
            return "is truncated";
        if (segment.p_type == PT_INTERP)
            file->interpreter = module_string(data_in_file(file, offset, size, ELF_T_BYTE), 0);
        if (segment.p_type == PT_DYNAMIC)
            file->insides->dynamic = data_in_file(file, offset, size, ELF_T_DYN);
    }
    return NULL;
}

static bool dynamic_entry(const ModuleFile *file, int index, GElf_Dyn *entry)
{
    return gelf_getdyn(file->insides->dynamic, index, entry) && entry->d_tag != DT_NULL;
}

static void read_dynamic(ModuleFile *file)
{
    Elf_Data *strings = module_data_at(file, module_dynamic_value(file, DT_STRTAB),
                                       module_dynamic_value(file, DT_STRSZ), ELF_T_BYTE);
    file->insides->dynamic_strings = strings;
    GElf_Dyn entry;
    for (int i = 0; dynamic_entry(file, i, &entry); i++) {
        const char *text = module_string(strings, entry.d_un.d_val);
        if (entry.d_tag == DT_NEEDED && text)
            g_ptr_array_add(file->needed, (char *)text);
        else if (entry.d_tag == DT_SONAME)
            file->soname = text;
        else if (entry.d_tag == DT_RPATH)
            file->rpath = text;
        else if (entry.d_tag == DT_RUNPATH)
            file->runpath = text;
    }
}

static const char *load(ModuleFile *file)
{
    if (fstat(file->insides->descriptor, &file->status) != 0 || !S_ISREG(file->status.st_mode))
        return S_ISDIR(file->status.st_mode) ? "is a folder" : "is not a regular file";
    Elf64_Ehdr header;
    ssize_t length = pread(file->insides->descriptor, &header, sizeof header, 0);
    if (length < 0)
        return "cannot be read";
    const char *fault = check_magic((const char *)&header, length);
    if (fault || (fault = check_header(file, &header)))
        return fault;

    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->insides->descriptor, ELF_C_READ_MMAP, NULL);
    if (elf_kind(file->elf) != ELF_K_ELF)
        return "has a damaged ELF header";
    file->machine = header.e_machine;
    file->has_code = header.e_type != ET_REL;
    if ((fault = read_sections(file)) || (file->has_code && (fault = read_segments(file))))
        return fault;
    read_dynamic(file);

    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    file->build_id = id_size > 0 ? module_format_build_id(id, id_size) : NULL;
    // The file that dwz shares between modules is relocatable too, but has a build id.
    if (header.e_type == ET_REL && !file->build_id)
        return "is an object file; name the program that it is linked into";
    file->is_program = header.e_type == ET_EXEC || (file->interpreter && !file->soname) ||
                       (module_dynamic_value(file, DT_FLAGS_1) & DF_1_PIE);
    return NULL;
}

ModuleFile *module_file_open(const char *path, GError **error)
{
    // Opening a FIFO would wait for a writer.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        command_fail(error, "cannot open %s: %s", path, g_strerror(errno));
        return NULL;
    }
    ModuleFile *file = g_new0(ModuleFile, 1);
    file->path = g_strdup(path);
    file->needed = g_ptr_array_new();
    struct ModuleFileInsides *insides = file->insides = g_new0(struct ModuleFileInsides, 1);
    insides->names = g_string_chunk_new(4096);
    insides->descriptor = descriptor;
    const char *fault = load(file);
    if (fault) {
        command_fail(error, "%s %s", path, fault);
        module_file_close(file);
        return NULL;
    }
    // Only libdw needs the descriptor later, to find .dwo files beside this one.
    if (!file->has_dwarf && elf_cntl(file->elf, ELF_C_FDREAD) == 0) {
        close(insides->descriptor);
        insides->descriptor = -1;
    }
    return file;
}

void module_file_close(ModuleFile *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->insides->descriptor >= 0)
        close(file->insides->descriptor);
    g_clear_pointer(&file->insides->functions, g_array_unref);
    g_clear_pointer(&file->insides->imports, g_ptr_array_unref);
    g_string_chunk_free(file->insides->names);
    g_ptr_array_unref(file->needed);
    g_free(file->insides);
    g_free(file->build_id);
    g_free(file->path);
    g_free(file);
}

uint64_t module_dynamic_value(const ModuleFile *file, int64_t tag)
{
    GElf_Dyn entry;
    for (int i = 0; dynamic_entry(file, i, &entry); i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

Elf_Data *module_data_at(const ModuleFile *file, uint64_t address, uint64_t size, Elf_Type type)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && offset < segment.p_filesz &&
            size <= segment.p_filesz - offset)
            return data_in_file(file, segment.p_offset + offset, size, type);
    }
    return NULL;
}

const char *module_string(const Elf_Data *strings, uint64_t offset)
{
    if (!strings || !strings->d_buf || offset >= strings->d_size)
        return NULL;
    const char *text = (const char *)strings->d_buf + offset;
    return memchr(text, '\0', strings->d_size - offset) ? text : NULL;
}

const char *module_file_preload_obstacle(const ModuleFile *file)
{
    if (!file->is_program || !file->has_code)
        return NULL;
    if (!file->interpreter)
        return "is statically linked, so it ignores LD_PRELOAD and cannot be traced";
    if (file->status.st_mode & S_ISUID)
        return "is setuid, so it ignores LD_PRELOAD unless its owner runs it";
    if ((file->status.st_mode & S_ISGID) && (file->status.st_mode & S_IXGRP))
        return "is setgid, so it ignores LD_PRELOAD unless it is run with its own group";
    if (getxattr(file->path, "security.capability", NULL, 0) > 0)
        return "has file capabilities, so it ignores LD_PRELOAD unless root runs it";
    return NULL;
}

const char *module_machine_name(uint16_t machine)
{
    if (machine == EM_X86_64)
        return "x86_64";
    return machine == EM_AARCH64 ? "aarch64" : "another CPU";
}

char *module_format_build_id(const void *bytes, size_t size)
{
    GString *hex = g_string_sized_new(2 * size);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(hex, false);
}
