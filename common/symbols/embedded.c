#include "common/symbols/embedded.h"

#include <gelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/cli/command.h"

#define SECTION_NAME ".gnu_debugdata"
enum { LARGEST = 1 << 30, CHUNK_SIZE = 1 << 16 };

static Elf_Data *find_packed(Elf *elf)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
            g_strcmp0(elf_strptr(elf, names, header.sh_name), SECTION_NAME) == 0)
            return elf_rawdata(section, NULL);
    return NULL;
}

static bool unpack(const Elf_Data *packed, int descriptor)
{
    lzma_stream stream = {.next_in = packed->d_buf, .avail_in = packed->d_size};
    lzma_ret result = lzma_stream_decoder(&stream, LARGEST, 0);
    while (result == LZMA_OK && stream.total_out <= LARGEST) {
        uint8_t chunk[CHUNK_SIZE];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        result = lzma_code(&stream, LZMA_FINISH);
        ssize_t size = stream.next_out - chunk;
        if (write(descriptor, chunk, size) != size)
            result = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

ModuleFile *embedded_symbols_open(const ModuleFile *module)
{
    const Elf_Data *packed = find_packed(module->elf);
    if (!packed)
        return NULL;
    ModuleFile *file = NULL;
    int descriptor = memfd_create(SECTION_NAME, MFD_CLOEXEC);
    if (descriptor >= 0) {
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", descriptor);
        file = unpack(packed, descriptor) ? module_file_open(path, NULL) : NULL;
        close(descriptor);
    }
    if (!file)
        command_message("cannot unpack the symbols in " SECTION_NAME " of %s", module->path);
    return file;
}
