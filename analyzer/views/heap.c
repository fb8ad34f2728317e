// The default view of the heap, which says who allocates, and --leaks: what is still in use.
#include <math.h>

#include "analyzer/command/view.h"
#include "analyzer/model/moments.h"
#include "analyzer/report/text.h"
#include "analyzer/views/ranks.h"
#include "common/cli/units.h"

enum { USUAL_FUNCTIONS = 25, USUAL_STACKS = 5, SHOWN_FRAMES = 12 };

static char *describe_amount(Amount amount)
{
    g_autofree char *bytes = units_size(amount.weight);
    g_autofree char *objects = units_count(llround(amount.count));
    return g_strdup_printf("%s in %s object%s", bytes, objects,
                           units_plural(llround(amount.count)));
}

static const char *describe_end(const StackProfile *profile)
{
    if (profile->is_at_peak)
        return "in use at the peak";
    return profile->has_exited ? "not freed at exit" : "still in use";
}

static void write_frames(const SampledStack *stack, size_t most, FILE *stream)
{
    for (size_t i = 0; i < MIN(stack->frames.depth, most); i++) {
        const Place *place = stack->frames.places[i];
        size_t count = place_locate(place)->frame_count;
        for (size_t frame = 0; frame < count; frame++) {
            g_autofree char *line = place_describe_line(place, frame);
            text_line(stream, "    %s  %s%s", function_label(place_frame_function(place, frame)),
                      *line ? line : function_module_name(place->function),
                      frame + 1 < count ? " (inlined)" : "");
        }
    }
    if (stack->frames.depth > most || stack->frames.is_cut)
        fputs("    ...\n", stream);
}

// The text is no table: each stack has several lines.
static void write_csv_stacks(const Request *request, const GPtrArray *stacks, size_t count,
                             FILE *stream)
{
    g_autoptr(Sheet) sheet = sheet_new(stream, true);
    ranks_add_heap_columns(sheet);
    sheet_column(sheet, CELL_TEXT, NULL, "stack");
    sheet_begin(sheet);
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        const SampledStack *stack = stacks->pdata[i];
        stack_list_functions(&stack->frames, !request->without_inlined, functions);
        g_autoptr(GString) path = g_string_new(NULL);
        for (size_t j = functions->len; j-- > 0;)
            g_string_append_printf(path, "%s%s", function_label(functions->pdata[j]), j ? ";" : "");
        ranks_add_heap_cells(sheet, (Amounts){stack->all, stack->in_use});
        sheet_cell(sheet, .text = path->str);
    }
    sheet_end(sheet, 0);
}

static int compare_in_use(const void *left, const void *right)
{
    double a = (*(SampledStack *const *)left)->in_use.weight;
    double b = (*(SampledStack *const *)right)->in_use.weight;
    return (a < b) - (a > b);
}

static GPtrArray *list_in_use(const StackProfile *profile, const Selection *selection)
{
    GPtrArray *stacks = g_ptr_array_new();
    for (size_t i = 0; i < profile->stacks->len; i++) {
        SampledStack *stack = profile->stacks->pdata[i];
        bool is_selected = false;
        for (size_t j = 0; stack->in_use.count > 0 && !is_selected && j < stack->frames.depth; j++)
            is_selected = selection_has_function(selection, stack->frames.places[j]->function);
        if (is_selected)
            g_ptr_array_add(stacks, stack);
    }
    g_ptr_array_sort(stacks, compare_in_use);
    return stacks;
}

static void write_leaks(const Request *request, const StackProfile *profile, size_t most,
                        FILE *stream)
{
    g_autoptr(GPtrArray) stacks = list_in_use(profile, &request->selection);
    size_t count = request_row_count(request, stacks->len, most);
    if (request->wants_csv) {
        write_csv_stacks(request, stacks, count, stream);
        return;
    }
    if (!count)
        fputs("No sampled block is still in use.\n", stream);
    for (size_t i = 0; i < count; i++) {
        const SampledStack *stack = stacks->pdata[i];
        g_autofree char *amount = describe_amount(stack->in_use);
        fprintf(stream, "%s%s %s, from\n", i ? "\n" : "", amount, describe_end(profile));
        write_frames(stack, most == SIZE_MAX ? SIZE_MAX : SHOWN_FRAMES, stream);
    }
    if (count < stacks->len)
        fprintf(stream, "\n... and %zu more; see --leaks%s\n", stacks->len - count,
                profile->is_at_peak ? " --peak" : "");
}

static void write_peak(const Request *request, const StackProfile *profile, FILE *stream)
{
    const HeapPeak *peak = &profile->peak;
    g_autofree char *bytes = units_size(peak->bytes);
    g_autofree char *moment = moment_show(peak->run, peak->time_ns);
    g_autofree char *samples = units_count(peak->samples);
    fprintf(stream, "the peak was %s%s at %s, by %s sample%s%s\n",
            profile->peak_is_upper_bound ? "at most " : "", bytes, moment, samples,
            units_plural(peak->samples), profile->is_at_peak ? "" : "; see --peak");
    if (ranks_fall_back_on_allocated(request, profile))
        fputs("sorted by what was allocated, as little is left in use\n", stream);
}

static void write_heap(const Request *request, const StackProfile *profile, FILE *stream)
{
    g_autoptr(GPtrArray) ranks = ranks_list(request, profile, false);
    if (request->wants_csv) {
        ranks_write(request, profile, ranks, false, USUAL_FUNCTIONS, stream);
        return;
    }
    g_autofree char *allocated = describe_amount(profile->all);
    g_autofree char *in_use = describe_amount(profile->in_use);
    g_autofree char *taken = units_count(profile->taken);
    g_autofree char *interval = units_size(profile->interval);
    fprintf(stream, "%s allocated; %s %s\nestimated from %s sample%s, one for every %s\n",
            allocated, in_use, describe_end(profile), taken, units_plural(profile->taken),
            interval);
    if (!profile->taken)
        return;
    write_peak(request, profile, stream);
    fputc('\n', stream);
    ranks_write(request, profile, ranks, false, USUAL_FUNCTIONS, stream);
    fputc('\n', stream);
    write_leaks(request, profile, USUAL_STACKS, stream);
}

static bool render(Analysis *analysis, FILE *stream, GError **error)
{
    const StackProfile *profile = analysis_stacks(analysis, SOURCE_HEAP, error);
    if (profile)
        write_heap(analysis->request, profile, stream);
    return profile;
}

static bool render_leaks(Analysis *analysis, FILE *stream, GError **error)
{
    const StackProfile *profile = analysis_stacks(analysis, SOURCE_HEAP, error);
    if (profile)
        write_leaks(analysis->request, profile, SIZE_MAX, stream);
    return profile;
}

VIEW_DEFINE(HeapView, heap_view, render, .kind = VIEW_DEFAULT, .name = "table", .file_name = "heap",
            .has_csv = true, .sources = 1 << SOURCE_HEAP, .ignores = IGNORES_CUTS)
VIEW_DEFINE(LeaksView, leaks_view, render_leaks, .kind = VIEW_OPTION, .name = "leaks",
            .summary = "The heap that is in use at the end, by stack", .file_name = "leaks",
            .has_csv = true, .sources = 1 << SOURCE_HEAP)
