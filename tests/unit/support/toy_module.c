#include "tests/unit/support/toy_module.h"

typedef struct {
    const char *name;
    uint64_t address;
    uint64_t size;
    const char *cfi;
} ToyFunction;

enum { TEXT = 1, FRAMES, SYMBOLS, NAMES, SECTION_COUNT };

typedef struct {
    Elf64_Ehdr file;
    Elf64_Phdr segments[2];
    Elf64_Shdr sections[SECTION_COUNT];
    uint32_t note[8];
} Headers;

ToyModule *toy_new(uint16_t machine)
{
    ToyModule *toy = g_new0(ToyModule, 1);
    toy->machine = machine;
    toy->code = g_byte_array_new();
    toy->file = g_byte_array_new();
    toy->functions = g_array_new(false, false, sizeof(ToyFunction));
    return toy;
}

void toy_free(ToyModule *toy)
{
    patch_planner_free(toy->planner);
    elf_image_close(toy->image);
    g_byte_array_unref(toy->code);
    g_byte_array_unref(toy->file);
    g_array_unref(toy->functions);
    g_free(toy);
}

static void append_hex(GByteArray *bytes, const char *hex)
{
    for (char *end; *(hex += strspn(hex, " ")); hex = end) {
        uint32_t value = strtoul(hex, &end, 16);
        g_assert_true(end - hex == 2 || end - hex == 8);
        g_byte_array_append(bytes, (const uint8_t *)&value, (end - hex) / 2);
    }
}

static void append_word(GByteArray *bytes, uint32_t word)
{
    g_byte_array_append(bytes, (const uint8_t *)&word, sizeof word);
}

void toy_append(ToyModule *toy, const char *hex)
{
    append_hex(toy->code, hex);
}

void toy_append_repeated(ToyModule *toy, const char *hex, size_t times)
{
    while (times--)
        toy_append(toy, hex);
}

void toy_declare(ToyModule *toy, const char *name, size_t offset, size_t size, const char *cfi)
{
    ToyFunction function = {name, TOY_CODE + offset, size, cfi};
    g_array_append_val(toy->functions, function);
}

void toy_function(ToyModule *toy, const char *name, const char *hex, const char *cfi)
{
    size_t offset = toy->code->len;
    toy_append(toy, hex);
    toy_declare(toy, name, offset, toy->code->len - offset, cfi);
}

static void write_frames(const ToyModule *toy, GByteArray *file)
{
    size_t cie = file->len;
    append_hex(file, toy->machine == EM_X86_64
                         ? "00000012 00000000 01 7a 52 00 01 78 10 01 03 0c 07 08 90 01"
                         : "00000010 00000000 01 7a 52 00 04 78 1e 01 03 0c 1f 00");
    for (size_t i = 0; i < toy->functions->len; i++) {
        const ToyFunction *function = &g_array_index(toy->functions, ToyFunction, i);
        if (!function->cfi)
            continue;
        size_t start = file->len;
        append_word(file, 0);
        append_word(file, file->len - cie);
        append_word(file, function->address);
        append_word(file, function->size);
        append_hex(file, "00");
        append_hex(file, function->cfi);
        uint32_t length = file->len - start - sizeof length;
        memcpy(file->data + start, &length, sizeof length);
    }
}

static void write_symbols(const ToyModule *toy, GByteArray *file)
{
    for (size_t i = 0; i < toy->functions->len; i++) {
        const ToyFunction *function = &g_array_index(toy->functions, ToyFunction, i);
        Elf64_Sym symbol = {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                            .st_shndx = TEXT,
                            .st_value = function->address,
                            .st_size = function->size};
        g_byte_array_append(file, (const uint8_t *)&symbol, sizeof symbol);
    }
}

static void write_code(const ToyModule *toy, GByteArray *file)
{
    g_byte_array_append(file, toy->code->data, toy->code->len);
}

static void write_names(const ToyModule *toy, GByteArray *file)
{
    (void)toy;
    g_byte_array_append(file, (const uint8_t *)"\0.eh_frame", sizeof "\0.eh_frame");
}

static Elf64_Shdr write_section(ToyModule *toy, uint32_t type,
                                void (*write)(const ToyModule *, GByteArray *))
{
    while (toy->file->len < TOY_CODE || toy->file->len % 8)
        g_byte_array_append(toy->file, (const uint8_t *)"", 1);
    size_t start = toy->file->len;
    write(toy, toy->file);
    return (Elf64_Shdr){
        .sh_type = type, .sh_addr = start, .sh_offset = start, .sh_size = toy->file->len - start};
}

static void write_file(ToyModule *toy)
{
    Headers headers = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                 .e_type = ET_DYN,
                 .e_machine = toy->machine,
                 .e_phoff = offsetof(Headers, segments),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = G_N_ELEMENTS(headers.segments),
                 .e_shoff = offsetof(Headers, sections),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = SECTION_COUNT,
                 .e_shstrndx = NAMES},
        .segments[1] = {.p_type = PT_NOTE,
                        .p_offset = offsetof(Headers, note),
                        .p_filesz = sizeof headers.note},
        .note = {4, 16, 5, 0x554e47, 0xc0000000, 4, toy->enforces_bti}, // GNU properties
    };
    headers.sections[TEXT] = write_section(toy, SHT_PROGBITS, write_code);
    headers.sections[TEXT].sh_flags = SHF_EXECINSTR;
    headers.sections[FRAMES] = write_section(toy, SHT_PROGBITS, write_frames);
    headers.sections[FRAMES].sh_name = 1;
    headers.sections[SYMBOLS] = write_section(toy, SHT_SYMTAB, write_symbols);
    headers.sections[NAMES] = write_section(toy, SHT_STRTAB, write_names);
    headers.segments[0] = (Elf64_Phdr){.p_type = PT_LOAD,
                                       .p_flags = PF_R | PF_X,
                                       .p_filesz = toy->file->len,
                                       .p_memsz = toy->file->len + toy->bss_size};
    memcpy(toy->file->data, &headers, sizeof headers);
}

PatchPlanner *toy_planner(ToyModule *toy)
{
    if (!toy->planner) {
        write_file(toy);
        Problem problem;
        toy->image = elf_image_from_memory(toy->file->data, toy->file->len, "toy", &problem);
        g_assert_nonnull(toy->image);
        toy->planner = patch_planner_new(patch_backend_for(toy->machine), toy->image);
    }
    return toy->planner;
}

PatchPlan toy_plan(ToyModule *toy, const char *name)
{
    for (size_t i = 0; i < toy->functions->len; i++) {
        const ToyFunction *function = &g_array_index(toy->functions, ToyFunction, i);
        if (!g_str_equal(function->name, name))
            continue;
        PatchPlan plan = {.names = &function->name,
                          .name_count = 1,
                          .address = function->address,
                          .size = function->size};
        patch_planner_plan(toy_planner(toy), &plan, 1);
        return plan;
    }
    g_error("no function %s", name);
}

static void describe_bytes(const ToyModule *toy, GString *text, const uint8_t *bytes, size_t size)
{
    int unit = toy->machine == EM_X86_64 ? 1 : 4;
    for (size_t at = 0; at < size; at += unit) {
        uint32_t value = 0;
        memcpy(&value, bytes + at, unit);
        g_string_append_printf(text, "%0*x ", 2 * unit, value);
    }
}

char *toy_describe(ToyModule *toy, const char *name, uint64_t gate, uint64_t body)
{
    PatchPlan plan = toy_plan(toy, name);
    if (plan.verdict == PATCH_REFUSED)
        return g_strconcat("refused: ", plan.reason, NULL);
    g_autofree uint8_t *bytes = g_malloc(plan.body_size);
    PatchEdit edits[PATCH_MAX_EDITS];
    size_t count = patch_emit(toy->planner, &plan, (PatchPlacement){0, gate, body}, bytes, edits);
    if (!count)
        return g_strdup("out of reach");
    GString *text = g_string_new(NULL);
    describe_bytes(toy, text, bytes, plan.body_size);
    for (size_t i = 0; i < count; i++) {
        g_string_append_printf(text, "| %" G_GINT64_MODIFIER "x: ", edits[i].address);
        describe_bytes(toy, text, edits[i].bytes, edits[i].size);
    }
    return g_strchomp(g_string_free(text, false));
}
