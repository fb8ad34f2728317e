#include "tests/unit/support/patch_properties.h"

#include "common/elf/rows.h"
#include "tests/unit/support/toy_module.h"

static void collect(const ElfFunction *function, void *functions)
{
    g_array_append_val(functions, *function);
}

static int compare_functions(const void *left, const void *right)
{
    const ElfFunction *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static int compare_edits(const void *left, const void *right)
{
    const PatchEdit *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void check_plan(const ElfImage *image, const PatchPlanner *planner, const PatchPlan *plan,
                       GArray *all_edits)
{
    g_assert_true((plan->verdict == PATCH_TIMED) == (plan->reason == NULL));
    g_assert_true(!plan->only_reads_caller || plan->verdict == PATCH_COUNTED);
    if (plan->verdict == PATCH_REFUSED)
        return;
    // One byte more, to see that it stays as it is.
    g_autofree uint8_t *body = g_malloc0(plan->body_size + 1);
    PatchEdit edits[PATCH_MAX_EDITS];
    uint64_t bias = UINT64_C(0x7f0000000000), gate = (plan->address + bias - 0x400000) & -16;
    size_t count = patch_emit(planner, plan, (PatchPlacement){bias, gate, gate + 32}, body, edits);
    g_assert_cmpuint(body[plan->body_size], ==, 0);
    g_assert_cmpuint(count, <=, PATCH_MAX_EDITS);
    for (size_t i = 0; i < count; i++) {
        g_assert_true(edits[i].size > 0 && edits[i].size <= PATCH_EDIT_MAX_SIZE);
        g_assert_nonnull(elf_image_code_segment(image, edits[i].address));
        g_assert_nonnull(elf_image_bytes(image, edits[i].address, edits[i].size));
    }
    if (count)
        g_assert_cmpuint(edits[count - 1].address - plan->address, <=, 4);
    g_array_append_vals(all_edits, edits, count);
}

// Every other address, so that each batch finds the other's claims between its own functions.
static GArray *request_half(const GArray *functions, size_t half)
{
    GArray *plans = g_array_new(false, false, sizeof(PatchPlan));
    for (size_t i = 0, distinct = 0; i < functions->len; i++) {
        const ElfFunction *function = &g_array_index(functions, ElfFunction, i);
        if ((i && function->address == function[-1].address) || distinct++ % 2 != half)
            continue;
        PatchPlan plan = {.names = &function->name,
                          .name_count = 1,
                          .address = function->address,
                          .size = function->size};
        g_array_append_val(plans, plan);
    }
    return plans;
}

static PatchTotals check_functions(const ElfImage *image, PatchPlanner *planner, GArray *functions)
{
    g_array_sort(functions, compare_functions);
    g_autoptr(GArray) edits = g_array_new(false, false, sizeof(PatchEdit));
    PatchTotals totals = {0};
    for (size_t half = 0; half < 2; half++) {
        g_autoptr(GArray) plans = request_half(functions, half);
        patch_planner_plan(planner, (PatchPlan *)(void *)plans->data, plans->len);
        for (size_t i = 0; i < plans->len; i++) {
            const PatchPlan *plan = &g_array_index(plans, PatchPlan, i);
            check_plan(image, planner, plan, edits);
            totals.asked++;
            totals.hooked += plan->verdict != PATCH_REFUSED;
            totals.timed += plan->verdict == PATCH_TIMED;
        }
    }
    g_array_sort(edits, compare_edits);
    for (size_t i = 1; i < edits->len; i++) {
        const PatchEdit *edit = &g_array_index(edits, PatchEdit, i);
        g_assert_cmphex(edit[-1].address + edit[-1].size, <=, edit->address);
    }
    return totals;
}

PatchTotals check_module_patches(ElfImage *image)
{
    g_autoptr(GArray) functions = g_array_new(false, false, sizeof(ElfFunction));
    elf_image_each_function(image, collect, functions);
    PatchPlanner *planner = patch_planner_new(patch_backend_for(elf_image_machine(image)), image);
    PatchTotals totals = check_functions(image, planner, functions);
    patch_planner_free(planner);
    return totals;
}

static void check_name(const ElfFunction *function, void *size)
{
    g_assert_cmpuint(strlen(function->name), <, *(size_t *)size);
}

static void check_frames(const ElfImage *image)
{
    enum { ENOUGH = 64 };
    ElfFrames *frames = elf_frames_new(image);
    uint64_t address = 0;
    for (int i = 0; i < ENOUGH; i++) {
        address = elf_frames_next_start(frames, address);
        ElfFrame frame;
        if (!elf_frames_find(frames, address, &frame))
            continue;
        ElfRows rows;
        elf_rows_begin(&rows, &frame);
        for (uint64_t end = frame.start; elf_rows_next(&rows); end = rows.end)
            g_assert_true(rows.start == end && rows.start < rows.end && rows.end <= frame.end);
    }
    elf_frames_free(frames);
}

void check_elf_file(const uint8_t *bytes, size_t size)
{
    g_autofree void *copy = g_memdup2(bytes, size); // aligned, and of the exact size
    Problem problem;
    ElfImage *image = elf_image_from_memory(copy, size, "input", &problem);
    if (!image) {
        g_assert_true(g_str_has_prefix(problem.message, "input: "));
        return;
    }
    g_assert_cmpuint(strlen(elf_image_soname(image) ?: ""), <, size);
    g_assert_cmpuint(strlen(elf_image_build_id(image) ?: "") % 2, ==, 0);
    elf_image_each_function(image, check_name, &size);
    check_frames(image);
    if (patch_backend_for(elf_image_machine(image)))
        check_module_patches(image);
    elf_image_close(image);
}

// Each piece is a byte for its size, a byte for its kind, and its code.
PatchTotals check_code_patches(uint16_t machine, const uint8_t *bytes, size_t size)
{
    enum { IS_FUNCTION = 3, HAS_FRAME = 4, HAS_SIZE = 8, PUSHES = 16, BTI = 64, HUGE = 128 };
    g_autoptr(ToyModule) toy = toy_new(machine);
    g_autoptr(GArray) functions = g_array_new(false, false, sizeof(ElfFunction));
    toy->enforces_bti = size > 1 && (bytes[1] & BTI);
    toy->bss_size = size > 1 && (bytes[1] & HUGE) ? 1 << 30 : 0;
    for (size_t at = 0; at + 2 <= size;) {
        size_t length = MIN(bytes[at], size - at - 2), offset = toy->code->len;
        uint8_t kind = bytes[at + 1];
        g_byte_array_append(toy->code, bytes + at + 2,
                            machine == EM_AARCH64 ? length / 4 * 4 : length);
        at += 2 + length;
        if (!(kind & IS_FUNCTION))
            continue;
        const char *cfi = !(kind & HAS_FRAME) ? NULL : kind & PUSHES ? "41 0e 10" : "";
        toy_declare(toy, "f", offset, toy->code->len - offset, cfi);
        ElfFunction function = {.name = "f",
                                .address = TOY_CODE + offset,
                                .size = kind & HAS_SIZE ? toy->code->len - offset : 0};
        g_array_append_val(functions, function);
    }
    PatchPlanner *planner = toy_planner(toy);
    return check_functions(toy->image, planner, functions);
}
