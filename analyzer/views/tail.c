// --tail: what a function's slowest calls did differently.
#include "analyzer/studies/tail.h"
#include "analyzer/command/view.h"
#include "analyzer/report/columns.h"
#include "analyzer/report/text.h"
#include "analyzer/views/slow_stacks.h"
#include "common/base/quantity.h"
#include "common/cli/command.h"
#include "common/cli/units.h"

enum { DEFAULT_CAUSES = 12 };

typedef enum { ONLY_NOTHING, ONLY_FINDING, ONLY_SYMBOL } Only;

typedef struct {
    GObject parent;
    Only only;
    SlowRule rule;
} TailOptions;

static bool parse_slow(void *view, const char *text, GError **error)
{
    SlowRule *rule = &((TailOptions *)view)->rule;
    char *end;
    double percent = g_ascii_strtod(text, &end);
    if (g_str_equal(end, "%") && percent > 0 && percent <= 50)
        rule->share = percent / 100;
    else if (!quantity_parse_duration(text, 0, &rule->threshold_ns) || !rule->threshold_ns)
        return command_fail(
            error,
            "--slow needs a time such as 16.6ms, or a share up to 50%% such as 0.01%%, not '%s'",
            text);
    return true;
}

static bool parse_only(void *view, const char *text, GError **error)
{
    Only *only = &((TailOptions *)view)->only;
    *only = g_str_equal(text, "finding")  ? ONLY_FINDING
            : g_str_equal(text, "symbol") ? ONLY_SYMBOL
                                          : ONLY_NOTHING;
    return *only || command_fail(error, "--only takes finding or symbol, not '%s'", text);
}

static const ViewOption OPTIONS[] = {
    {"only", "finding|symbol", "Print only the finding, or the function that auto chooses",
     .parse = parse_only},
    {"slow", "TIME|PERCENT", "Which calls are slow: 16.6ms, 0.01% (default: those that stand out)",
     .parse = parse_slow},
    {0},
};

static void add_columns(Sheet *sheet)
{
    sheet_column(sheet, CELL_FUNCTION, NULL, "function");
    sheet_column(sheet, CELL_INTEGER, NULL, "rank");
    sheet_column(sheet, CELL_TEXT, NULL, "kind");
    sheet_column(sheet, CELL_NAME, "cause, most telling first", "cause");
    sheet_column(sheet, CELL_SHARE, "explains", "explains");
    sheet_column(sheet, CELL_SHARE, "slow calls", "slow_fraction");
    sheet_column(sheet, CELL_SHARE, "typical calls", "typical_fraction", .order = 1);
    sheet_column(sheet, CELL_DURATION, "mean", "slow_ns");
    sheet_column(sheet, CELL_DURATION, "mean", "typical_ns", .order = 1);
    sheet_column(sheet, CELL_TEXT, NULL, "module");
}

static void write_causes(Sheet *sheet, const Tail *tail, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Cause *cause = &g_array_index(tail->causes, Cause, i);
        g_autofree char *share = g_strdup_printf("%.0f%%", 100 * cause->share);
        const char *no_time = cause->has_times ? NULL : "";
        sheet_cell(sheet, .function = tail->function);
        sheet_cell(sheet, .number = i + 1);
        sheet_cell(sheet, .text = cause_kind_name(cause->kind));
        sheet_cell(sheet, .text = cause->subject, .shown = cause->label);
        sheet_cell(sheet, .number = cause->share, .shown = share);
        sheet_cell(sheet, .number = cause->slow.fraction);
        sheet_cell(sheet, .number = cause->typical.fraction, .is_unknown = cause->lacks_typical);
        sheet_cell(sheet, .number = cause->slow.ns, .is_unknown = !cause->has_times,
                   .shown = no_time);
        sheet_cell(sheet, .number = cause->typical.ns,
                   .is_unknown = !cause->has_times || cause->lacks_typical,
                   .shown = cause->lacks_typical ? NULL : no_time);
        sheet_cell(sheet, .text = function_module_name(tail->function));
    }
    sheet_end(sheet, 0);
}

static void write_csv(Sheet *sheet, const Tail *tail, size_t count)
{
    write_causes(sheet, tail, count);
    if (tail->gaps) {
        command_message("%s", tail->finding);
        command_message("%s", tail->gaps);
    }
}

// " (6 compared)", or nothing if all were.
static char *show_written(uint64_t written, uint64_t all)
{
    g_autofree char *count = units_count(written);
    return written == all ? g_strdup("")
                          : g_strdup_printf(" (%s compared)", written ? count : "none");
}

static void write_classes(const Tail *tail, FILE *stream)
{
    g_autofree char *calls = units_count(tail->all_calls);
    g_autofree char *slow_calls = units_count(tail->all_slow_calls);
    g_autofree char *slow_written = show_written(tail->slow_calls, tail->all_slow_calls);
    g_autofree char *typical_calls = units_count(tail->all_typical_calls);
    g_autofree char *typical_written = show_written(tail->typical_calls, tail->all_typical_calls);
    g_autofree char *threshold = units_duration(tail->threshold_ns);
    fprintf(stream,
            "\nslow: the %s of %s %scalls that took %s or more%s; typical: the middle %s%s\n\n",
            slow_calls, calls, tail->is_of_written_only ? "written " : "", threshold, slow_written,
            typical_calls, typical_written);
}

static void write_text(Sheet *sheet, const Tail *tail, size_t count, FILE *stream)
{
    text_paragraph(stream, "", tail->finding);
    if (tail->slow_calls) {
        write_classes(tail, stream);
        write_causes(sheet, tail, count);
    }
    if (tail->gaps) {
        fputc('\n', stream);
        text_paragraph(stream, "", tail->gaps);
    }
    if (tail->slow_calls && !tail->has_usage && !tail->function->recording->has_waits)
        fputs("\nWith `usage = yes` in the configuration, this also weighs time off the CPU and "
              "page faults.\n",
              stream);
}

// `auto` is a choice of ours, unless a function has that name.
static GPtrArray *find_functions(const TailOptions *options, Analysis *analysis, GError **error)
{
    const char *name = analysis->request->view_argument;
    const GPtrArray *all = analysis->recording->functions;
    bool is_named = !g_str_equal(name, "auto");
    for (size_t i = 0; !is_named && i < all->len; i++)
        is_named = g_str_equal(((const Function *)all->pdata[i])->name, name);
    if (is_named)
        return recording_find_functions(analysis->recording, name, error);
    WaitGraph *graph = analysis_waits(analysis, error);
    const Function *function = graph ? tail_choose_function(graph, analysis->selection,
                                                            options->only != ONLY_SYMBOL, error)
                                     : NULL;
    if (!function)
        return NULL;
    command_message("took %s, the outermost function that is called again and again and does not "
                    "merely wait for input",
                    function_title(function));
    GPtrArray *functions = g_ptr_array_new();
    g_ptr_array_add(functions, (void *)function);
    return functions;
}

static bool render(TailOptions *options, Analysis *analysis, FILE *stream, GError **error)
{
    const Request *request = analysis->request;
    // First, as reading the waits also brings in the functions of threads that are not selected.
    g_autoptr(GPtrArray) functions = find_functions(options, analysis, error);
    WaitGraph *graph = functions ? analysis_waits(analysis, error) : NULL;
    if (!graph)
        return false;
    analysis->omits_notes = options->only;
    if (options->only == ONLY_SYMBOL) {
        for (size_t i = 0; i < functions->len; i++)
            text_paragraph(stream, "", ((const Function *)functions->pdata[i])->name);
        return true;
    }
    for (size_t i = 0; i < functions->len; i++)
        if (((const Function *)functions->pdata[i])->is_point)
            return command_fail(error, "%s is a point, which takes no time",
                                function_title(functions->pdata[i]));
    g_autoptr(GPtrArray) tails = tail_explain(graph, analysis->selection, functions, options->rule,
                                              !request->without_inlined, error);
    if (!tails)
        return false;
    for (size_t i = 0; options->only && i < tails->len; i++)
        text_paragraph(stream, "", ((const Tail *)tails->pdata[i])->finding);
    if (options->only)
        return true;
    analysis->shows_self = true;
    g_autoptr(Sheet) sheet = sheet_new(stream, request->wants_csv);
    add_columns(sheet);
    sheet_begin(sheet);
    for (size_t i = 0; i < tails->len; i++) {
        const Tail *tail = tails->pdata[i];
        size_t count = request_row_count(request, tail->causes->len, DEFAULT_CAUSES);
        if (request->wants_csv) {
            write_csv(sheet, tail, count);
        } else {
            fputs(i ? "\n" : "", stream);
            write_text(sheet, tail, count, stream);
            slow_stacks_write(request, tail, stream);
        }
    }
    return true;
}

VIEW_DEFINE_WITH_OPTIONS(TailView, tail_view, TailOptions, render, .options = OPTIONS,
                         .kind = VIEW_OPTION, .name = "tail", .argument = "FUNCTION",
                         .summary = "Why its slow calls are slow; auto chooses a function",
                         .file_name = "tail", .has_csv = true, .needs_calls = true,
                         .has_short_names = true,
                         .ignores = IGNORES_GROUPS | IGNORES_COMPENSATION | IGNORES_CUTS,
                         .sources = 1 << SOURCE_SAMPLES)
