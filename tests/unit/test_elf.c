// The ELF reader, against libelf and libdw on real files, and on damaged ones.
#include <dlfcn.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <glib.h>

#include "common/elf/rows.h"
#include "tests/unit/support/patch_properties.h"

static GBytes *module_of(const char *function)
{
    Dl_info module;
    g_assert_true(dladdr(dlsym(RTLD_DEFAULT, function), &module));
    char *bytes;
    size_t size;
    g_assert_true(g_file_get_contents(module.dli_fname, &bytes, &size, NULL));
    return g_bytes_new_take(bytes, size);
}

static ElfImage *image_of(GBytes *file)
{
    Problem problem;
    ElfImage *image = elf_image_from_memory(g_bytes_get_data(file, NULL), g_bytes_get_size(file),
                                            "file", &problem);
    g_assert_nonnull(image);
    return image;
}

static Elf *libelf_of(GBytes *file)
{
    elf_version(EV_CURRENT);
    return elf_memory((char *)g_bytes_get_data(file, NULL), g_bytes_get_size(file));
}

static void describe(const ElfFunction *function, void *text)
{
    g_string_append_printf(text, "%s %lx %lu %d\n", function->name, function->address,
                           function->size, function->is_ifunc);
}

static char *dynamic_functions_by_libelf(GBytes *file)
{
    GString *text = g_string_new(NULL);
    Elf *elf = libelf_of(file);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        GElf_Sym symbol;
        for (int i = 0;
             header->sh_type == SHT_DYNSYM && gelf_getsym(elf_getdata(section, NULL), i, &symbol);
             i++) {
            int type = GELF_ST_TYPE(symbol.st_info);
            if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF)
                describe(&(ElfFunction){.name = elf_strptr(elf, header->sh_link, symbol.st_name),
                                        .address = symbol.st_value,
                                        .size = symbol.st_size,
                                        .is_ifunc = type == STT_GNU_IFUNC},
                         text);
        }
    }
    elf_end(elf);
    return g_string_free(text, false);
}

// libc has both kinds of hash table, and GLib has only GNU's.
static void test_without_section_headers(const void *function)
{
    g_autoptr(GBytes) file = module_of(function);
    g_autofree char *expected = dynamic_functions_by_libelf(file);
    g_assert_cmpuint(strlen(expected), >, 10000);
    ((Elf64_Ehdr *)g_bytes_get_data(file, NULL))->e_shoff = 0;
    ElfImage *image = image_of(file);
    g_autoptr(GString) found = g_string_new(NULL);
    elf_image_each_function(image, describe, found);
    g_assert_cmpstr(found->str, ==, expected);
    g_assert_true(g_str_has_prefix(elf_image_soname(image), "lib"));
    g_assert_cmpuint(strlen(elf_image_build_id(image)), ==, 40);
    g_assert_false(elf_image_has_go_code(image));
    elf_image_close(image);
}

static void count_versions(const ElfFunction *function, void *counts)
{
    if (g_str_equal(function->name, "glob") && function->is_exported)
        ((int *)counts)[function->is_old_version]++;
}

static void test_versions(void)
{
    g_autoptr(GBytes) file = module_of("gnu_get_libc_version");
    ElfImage *image = image_of(file);
    int counts[2] = {0};
    elf_image_each_function(image, count_versions, counts);
    g_assert_cmpint(counts[false], ==, 1);
    g_assert_cmpint(counts[true], ==, 1);
    elf_image_close(image);
}

static void find_self(const ElfFunction *function, void *found)
{
    g_assert_null(strstr(function->name, ".cold"));
    if (g_str_equal(function->name, "find_self"))
        *(ElfFunction *)found = *function;
}

static void test_static_functions(void)
{
    Problem problem;
    ElfImage *image = elf_image_open("/proc/self/exe", &problem);
    ElfFunction found = {0};
    elf_image_each_function(image, find_self, &found);
    g_assert_cmpuint(found.size, >, 0);
    g_assert_false(found.is_exported);
    g_assert_cmpmem(elf_image_bytes(image, found.address, found.size), found.size,
                    (const void *)find_self, found.size);
    elf_image_close(image);
}

static void compare_row(Dwarf_CFI *reference, const ElfRows *rows)
{
    Dwarf_Frame *frame;
    g_assert_cmpint(dwarf_cfi_addrframe(reference, rows->end - 1, &frame), ==, 0);
    Dwarf_Op *operations;
    size_t count;
    g_assert_cmpint(dwarf_frame_cfa(frame, &operations, &count), ==, 0);
    if (rows->rules.cfa_register != ELF_CFA_BY_EXPRESSION) {
        g_assert_cmpuint(count, ==, 1);
        g_assert_cmpuint(operations[0].number, ==, rows->rules.cfa_register);
        g_assert_cmpint(operations[0].number2, ==, rows->rules.cfa_offset);
    }
    free(frame);
}

static void test_rows_agree_with_libdw(void)
{
    g_autoptr(GBytes) file = module_of("gnu_get_libc_version");
    ElfImage *image = image_of(file);
    ElfFrames *frames = elf_frames_new(image);
    Elf *elf = libelf_of(file);
    Dwarf_CFI *reference = dwarf_getcfi_elf(elf);
    size_t compared = 0;
    for (uint64_t start = 0; (start = elf_frames_next_start(frames, start)) != UINT64_MAX;) {
        ElfFrame frame;
        g_assert_true(elf_frames_preceding(frames, start, &frame));
        ElfRows rows;
        for (elf_rows_begin(&rows, &frame); elf_rows_next(&rows); compared++)
            compare_row(reference, &rows);
        g_assert_cmphex(rows.end, ==, frame.end);
    }
    g_assert_cmpuint(compared, >, 10000);
    dwarf_cfi_end(reference);
    elf_end(elf);
    elf_frames_free(frames);
    elf_image_close(image);
}

static void assert_problem(const void *bytes, size_t size, const char *expected)
{
    Problem problem;
    g_assert_null(elf_image_from_memory(bytes, size, "file", &problem));
    g_assert_cmpstr(problem.message, ==, expected);
}

static void test_problems(void)
{
    Problem problem;
    g_assert_null(elf_image_open("/nowhere/app", &problem));
    g_assert_cmpstr(problem.message, ==, "/nowhere/app: No such file or directory");
    g_assert_null(elf_image_open("/", &problem));
    g_assert_cmpstr(problem.message, ==, "/: not an ELF file");

    g_autoptr(GBytes) file = module_of("g_malloc");
    uint8_t *bytes = (uint8_t *)g_bytes_get_data(file, NULL);
    assert_problem("#!/bin/sh\n", 10, "file: not an ELF file");
    assert_problem(bytes, 40, "file: truncated within the ELF header");
    assert_problem(bytes, 100, "file: the program headers are truncated or damaged");
    assert_problem(bytes, 4096, "file: truncated within segment 0");
    bytes[EI_CLASS] = ELFCLASS32;
    assert_problem(bytes, 4096, "file: not a 64-bit ELF file");
}

static void test_seeded_damage(void)
{
    void *library = dlopen("libinih.so.1", RTLD_NOW | RTLD_GLOBAL);
    g_assert_nonnull(library);
    g_autoptr(GBytes) file = module_of("ini_parse");
    size_t size = g_bytes_get_size(file);
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 3000; round++) {
        g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(file, NULL), size);
        // Most of the file is zeros between its segments.
        for (int left = 1 + round % 16; left;) {
            uint8_t *byte = &bytes[g_rand_int_range(random, 0, size - 1)];
            if (byte[0] || byte[1]) {
                *byte = g_rand_int(random);
                left--;
            }
        }
        check_elf_file(bytes, round % 10 ? size : g_rand_int(random) % size);
    }
    dlclose(library);
}

static void test_fragments(void)
{
    const char *fragments[] = {"f.cold", "f.cold.12", "f.part.0.cold",
                               "f.warm", "f.eh",      "f.__part.1"};
    const char *functions[] = {"cold", "f.colder", "f.part.0", "f.isra.0", "_ZN1a..eh..b1fE"};
    for (size_t i = 0; i < G_N_ELEMENTS(fragments); i++)
        g_assert_true(elf_name_is_fragment(fragments[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        g_assert_false(elf_name_is_fragment(functions[i]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/elf/no-sections/libc", "gnu_get_libc_version",
                         test_without_section_headers);
    g_test_add_data_func("/elf/no-sections/glib", "g_malloc", test_without_section_headers);
    g_test_add_func("/elf/versions", test_versions);
    g_test_add_func("/elf/static-functions", test_static_functions);
    g_test_add_func("/elf/rows", test_rows_agree_with_libdw);
    g_test_add_func("/elf/problems", test_problems);
    g_test_add_func("/elf/seeded-damage", test_seeded_damage);
    g_test_add_func("/elf/fragments", test_fragments);
    return g_test_run();
}
