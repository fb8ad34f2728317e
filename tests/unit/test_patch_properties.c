// Seeded random input for the planners, and real modules.
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <glib.h>

#include "common/patch/x86_64/decode.h"
#include "tests/unit/support/patch_properties.h"

enum { SEED = 20240611 };

static void test_lengths_that_capstone_misses(void)
{
    static const struct {
        const char *bytes;
        size_t size;
    } cases[] = {
        {"\xf3\x48\x0f\x1e\xc8", 5},         // rdsspq %rax
        {"\x67\x0f\xb9\x40\x16", 5},         // ud1 0x16(%eax), %eax
        {"\x62\xf2\xf5\x18\xa8\xc2", 6},     // vfmadd213pd {rn-sae}
        {"\xc4\xe1\xfb\x93\xc1", 5},         // kmovq %k1, %rax
        {"\x62\xf5\x7c\x48\x58\x47\x01", 7}, // vaddph 64(%rdi), %zmm0, %zmm0
        {"\x62\xb3\x55\x28\x25\xc1\xfe", 7}, // vpternlogd $0xfe
        {"\x0f\x01\xee", 3},                 // rdpkru
        {"\xc5\xf8\x77", 3},                 // vzeroupper
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const uint8_t *bytes = (const uint8_t *)cases[i].bytes;
        X86Instruction instruction;
        g_assert_true(x86_decode(bytes, cases[i].size, 0, &instruction));
        g_assert_cmpuint(instruction.size, ==, cases[i].size);
        g_assert_false(x86_decode(bytes, cases[i].size - 1, 0, &instruction));
    }
}

static uint64_t capstone_target(csh handle, const cs_insn *decoded)
{
    const cs_x86 *detail = &decoded->detail->x86;
    if (cs_insn_group(handle, decoded, CS_GRP_BRANCH_RELATIVE))
        return detail->operands[0].imm;
    for (size_t i = 0; i < detail->op_count; i++)
        if (detail->operands[i].type == X86_OP_MEM && detail->operands[i].mem.base == X86_REG_RIP)
            return decoded->address + decoded->size + detail->operands[i].mem.disp;
    return 0;
}

static void test_decoder_agrees_with_capstone(void)
{
    static const char *const prefixes[] = {"",         "\x48",     "\x0f",
                                           "\x0f\x38", "\xc5\xf9", "\xc4\xe3\x79"};
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    csh handle;
    g_assert_cmpint(cs_open(CS_ARCH_X86, CS_MODE_64, &handle), ==, CS_ERR_OK);
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    size_t compared = 0;
    for (int round = 0; round < 100000; round++) {
        uint8_t bytes[X86_MAX_SIZE];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = g_rand_int(random);
        const char *prefix = prefixes[round % G_N_ELEMENTS(prefixes)];
        for (size_t i = 0; prefix[i]; i++)
            bytes[i] = prefix[i];
        cs_insn *decoded;
        if (!cs_disasm(handle, bytes, sizeof bytes, 0x1000, 1, &decoded))
            continue;
        X86Instruction instruction;
        g_assert_true(x86_decode(bytes, sizeof bytes, 0x1000, &instruction));
        bool is_ud = instruction.map == 1 && instruction.kind == X86_STOP;
        if (!is_ud && instruction.kind != X86_UNMOVABLE && instruction.opcode_at < 4) {
            if (instruction.size != decoded->size ||
                instruction.target != capstone_target(handle, decoded))
                g_error("%02x %02x %02x %02x, %s %s: size %u, target %lx", bytes[0], bytes[1],
                        bytes[2], bytes[3], decoded->mnemonic, decoded->op_str, instruction.size,
                        instruction.target);
            compared++;
        }
        cs_free(decoded, 1);
    }
    cs_close(&handle);
    g_assert_cmpuint(compared, >, 40000);
}

// Mostly branches to nearby, short functions and filler, which is where patches collide.
static void append_instruction(GByteArray *code, GRand *random, uint16_t machine)
{
    int32_t distance = g_rand_int_range(random, -12, 12);
    if (machine == EM_AARCH64) {
        uint32_t field = (uint32_t)distance;
        uint32_t words[] = {0xd503201f,
                            0xd65f03c0,
                            0xd503245f,
                            0xd503233f,
                            g_rand_int(random),
                            0x14000000 | (field & 0x3ffffff),
                            0x94000000 | (field & 0x3ffffff),
                            0xb4000000 | (field & 0x7ffff) << 5,
                            0x10000000 | (field & 0x7ffff) << 5};
        g_byte_array_append(code, (const uint8_t *)&words[g_rand_int(random) % G_N_ELEMENTS(words)],
                            4);
        return;
    }
    uint8_t low = 3 * distance, high = distance < 0 ? 0xff : 0;
    const uint8_t forms[][6] = {{1, 0x90},
                                {1, 0xc3},
                                {1, 0xcc},
                                {2, 0x31, 0xc0},
                                {2, 0xff, 0xd7},
                                {2, 0x75, low},
                                {2, 0xeb, low},
                                {5, 0xe9, low, high, high, high},
                                {5, 0xe8, low, high, high, high},
                                {4, 0xf3, 0x0f, 0x1e, 0xfa}};
    const uint8_t *form = forms[g_rand_int(random) % G_N_ELEMENTS(forms)];
    g_byte_array_append(code, form + 1, form[0]);
}

static void test_random_code(const void *data)
{
    uint16_t machine = GPOINTER_TO_UINT(data);
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    size_t asked = 0, hooked = 0;
    for (int round = 0; round < 1500; round++) {
        g_autoptr(GByteArray) input = g_byte_array_new();
        for (int piece = 0; piece < 12; piece++) {
            size_t start = input->len;
            uint8_t header[] = {0, g_rand_int(random)};
            g_byte_array_append(input, header, sizeof header);
            bool is_filler = header[1] % 4 == 0 && machine == EM_X86_64;
            for (int count = g_rand_int_range(random, 1, 12); count; count--)
                if (is_filler)
                    g_byte_array_append(input, (const uint8_t *)"\xcc", 1);
                else
                    append_instruction(input, random, machine);
            input->data[start] = input->len - start - sizeof header;
        }
        PatchTotals totals = check_code_patches(machine, input->data, input->len);
        asked += totals.asked;
        hooked += totals.hooked;
    }
    g_assert_cmpuint(hooked, >, asked / 4);
    g_assert_cmpuint(hooked, <, asked);
}

static void test_real_module(const void *function)
{
    Dl_info module;
    g_assert_true(dladdr(dlsym(RTLD_DEFAULT, function), &module));
    Problem problem;
    ElfImage *image = elf_image_open(module.dli_fname, &problem);
    g_assert_nonnull(image);
    PatchTotals totals = check_module_patches(image);
    g_assert_cmpuint(totals.asked, >, 1000);
    g_assert_cmpuint(100 * totals.hooked, >=, 99 * totals.asked);
    g_assert_cmpuint(100 * totals.timed, >=, 95 * totals.asked);
    elf_image_close(image);
}

static void collect_watched(const ElfFunction *function, void *functions)
{
    if (g_regex_match_simple(
            "^(_?[Ff]ork|vfork|clone|syscall|prctl|_?exit|__libc_start_main|dl(m?open|v?sym)|"
            "(posix|pidfd)_spawnp?|pthread_create|set(e|fs|res?)?uid|[mc]alloc|realloc|free)$",
            function->name, 0, 0))
        g_array_append_val(functions, *function);
}

static void plan_and_emit(ElfImage *image, PatchPlan plan, uint8_t *body, PatchEdit *edits)
{
    PatchPlanner *planner = patch_planner_new(patch_backend_for(elf_image_machine(image)), image);
    patch_planner_plan(planner, &plan, 1);
    g_assert_cmpuint(patch_emit(planner, &plan, (PatchPlacement){0, 0x100, 0x200}, body, edits), >,
                     0);
    patch_planner_free(planner);
}

// The collector takes this for granted, and searches only around them.
static void test_watched_functions_are_self_contained(void)
{
    Dl_info libc;
    g_assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
    Problem problem;
    ElfImage *image = elf_image_open(libc.dli_fname, &problem);
    g_autoptr(GArray) functions = g_array_new(false, false, sizeof(ElfFunction));
    elf_image_each_function(image, collect_watched, functions);
    g_assert_cmpuint(functions->len, >, 15);
    for (size_t i = 0; i < functions->len; i++) {
        const ElfFunction *function = &g_array_index(functions, ElfFunction, i);
        uint8_t bodies[2][256] = {0};
        PatchEdit edits[2][PATCH_MAX_EDITS] = {0};
        for (int is_local = 0; is_local < 2; is_local++)
            plan_and_emit(image,
                          (PatchPlan){.address = function->address,
                                      .size = function->size,
                                      .is_self_contained = is_local},
                          bodies[is_local], edits[is_local]);
        g_assert_cmpmem(bodies[0], sizeof bodies[0], bodies[1], sizeof bodies[1]);
        g_assert_cmpmem(edits[0], sizeof edits[0], edits[1], sizeof edits[1]);
    }
    elf_image_close(image);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/decode/beyond-capstone", test_lengths_that_capstone_misses);
    g_test_add_func("/decode/like-capstone", test_decoder_agrees_with_capstone);
    g_test_add_data_func("/random/x86_64", GUINT_TO_POINTER(EM_X86_64), test_random_code);
    g_test_add_data_func("/random/aarch64", GUINT_TO_POINTER(EM_AARCH64), test_random_code);
    g_test_add_data_func("/real/libc", "gnu_get_libc_version", test_real_module);
    g_test_add_data_func("/real/glib", "g_malloc", test_real_module);
    g_test_add_func("/real/watched", test_watched_functions_are_self_contained);
    return g_test_run();
}
