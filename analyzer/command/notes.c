#include "analyzer/command/notes.h"

#include "analyzer/command/kept_notes.h"
#include "analyzer/command/module_notes.h"
#include "analyzer/command/wait_notes.h"
#include "analyzer/model/condition.h"
#include "analyzer/model/folding.h"
#include "analyzer/model/spans.h"
#include "common/cli/units.h"

enum { MOST_NAMES = 5 };

// The collector's share of a time is worth a word from these on.
static const double MOSTLY = 0.5, NOTICEABLY = 0.05;

// Adds "3 calls" and the rest of the sentence, unless there are none.
G_GNUC_PRINTF(4, 5)
static void add_counted(GPtrArray *notes, uint64_t count, const char *noun, const char *format, ...)
{
    if (!count)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *number = units_count(count);
    g_ptr_array_add(notes, g_strdup_printf("%s %s%s %s", number, noun, units_plural(count), rest));
}

static bool has_any_call(const Recording *recording)
{
    bool found =
        recording->losses.unwritten || recording->losses.untimed || recording->unfinished->len;
    for (size_t i = 0; i < recording->threads->len; i++)
        found |= ((const Thread *)recording->threads->pdata[i])->written_calls > 0;
    return found;
}

// Any that was built, or NULL.
static const Profile *find_profile(const Analysis *analysis)
{
    const Profile *profile = NULL;
    for (size_t split = 0; split < PROFILE_SPLITS && !profile; split++)
        profile = analysis->profiles[split];
    return profile;
}

static void note_empty_selection(const Analysis *analysis, GPtrArray *notes)
{
    const Selection *selection = analysis->selection;
    const Profile *profile = find_profile(analysis);
    const char *unmet = condition_find_unmet_name(selection->condition);
    g_autoptr(GPtrArray) threads = selection_list_threads(selection, analysis->recording);
    if (!threads->len && analysis->recording->threads->len)
        g_ptr_array_add(notes, g_strdup("the recording has no such thread or process"));
    else if (!has_any_call(analysis->recording))
        g_ptr_array_add(notes, g_strdup("no call was recorded"));
    else if (unmet)
        g_ptr_array_add(notes, g_strdup_printf("no call has a value named '%s'", unmet));
    else if (profile && !profile->rows->len && selection->group_by)
        g_ptr_array_add(
            notes, g_strdup_printf("no selected call has a value named '%s'", selection->group_by));
    else if (profile && !profile->rows->len)
        g_ptr_array_add(notes, g_strdup("no finished call is selected"));
}

static uint64_t count_tallied(const Analysis *analysis)
{
    const GArray *tallies = analysis->recording->tallies;
    uint64_t count = 0;
    for (size_t i = 0; i < tallies->len; i++) {
        const Tally *tally = &g_array_index(tallies, Tally, i);
        if (selection_has_thread(analysis->selection, tally->thread) &&
            selection_has_function(analysis->selection, tally->function))
            count += tally->timed + tally->sums.untimed;
    }
    return count;
}

static void note_missing_files(const Folder *folder, GPtrArray *notes)
{
    static const char *const NOUNS[] = {[COUNTED_RECORDS] = "record file",
                                        [COUNTED_LEDGERS] = "ledger",
                                        [COUNTED_JOURNALS] = "profile file"};
    for (size_t kind = 0; kind < COUNTED_KINDS; kind++)
        add_counted(notes, folder->missing[kind], NOUNS[kind],
                    "removed from %s, so counts may be too low", folder->path);
    if (folder->has_lost_session)
        g_ptr_array_add(notes,
                        g_strdup_printf("%s has lost its session file, so counts may be too low",
                                        folder->path));
    if (folder->has_undrained_calls)
        g_ptr_array_add(notes, g_strdup_printf("record could not write the last calls of some "
                                               "threads to %s, so counts may be too low",
                                               folder->path));
}

static void note_runs(const Analysis *analysis, GPtrArray *notes)
{
    const GPtrArray *runs = analysis->recording->runs;
    for (size_t i = 0; i < runs->len; i++) {
        const Folder *folder = ((const Run *)runs->pdata[i])->folder;
        if (folder->is_live && !analysis->is_interval)
            g_ptr_array_add(
                notes,
                g_strdup_printf(folder->may_be_finished
                                    ? "%s may still be being written; that cannot be told from here"
                                    : "%s is still being written",
                                folder->path));
        note_missing_files(folder, notes);
        if (analysis->selection->compensates && !folder->session.cost_total_ps)
            g_ptr_array_add(
                notes, g_strdup_printf("%s does not say what the collector cost per call, so only "
                                       "its pauses are taken out",
                                       folder->path));
    }
}

static void note_untraced(const GPtrArray *untraced, GPtrArray *notes)
{
    for (size_t i = 0; i < MIN(untraced->len, MOST_NAMES); i++)
        g_ptr_array_add(notes, g_strconcat("the child ", untraced->pdata[i], NULL));
    add_counted(notes, untraced->len - MIN(untraced->len, MOST_NAMES), "more program",
                "not traced");
}

static void note_unfinished(const Analysis *analysis, GPtrArray *notes)
{
    g_autoptr(GPtrArray) listed =
        selection_list_unfinished(analysis->selection, analysis->recording);
    uint64_t abandoned = selection_count_abandoned(analysis->selection, analysis->recording);
    if (!analysis->has_shown_unfinished)
        add_counted(notes, listed->len + abandoned, "unfinished call",
                    "left out; see --unfinished");
    else if (!analysis->has_shown_abandoned)
        add_counted(notes, abandoned, "more unfinished call", "only counted, as after a longjmp");
}

// "a, b and 3 more", or NULL. Unless `is_for_all`, only selected functions count.
static char *list_partial(const Analysis *analysis, bool is_for_all)
{
    const GPtrArray *functions = analysis->recording->functions;
    GString *text = g_string_new(NULL);
    size_t count = 0;
    for (size_t i = 0; i < functions->len; i++) {
        const Function *function = functions->pdata[i];
        if (function->is_partial &&
            (is_for_all || selection_has_function(analysis->selection, function)) &&
            count++ < MOST_NAMES)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", function_title(function));
    }
    if (count > MOST_NAMES)
        g_string_append_printf(text, " and %zu more", count - MOST_NAMES);
    return g_string_free(text, count == 0);
}

static void note_partial(const Analysis *analysis, GPtrArray *notes)
{
    // A selection of functions does not change a self time.
    g_autofree char *names = list_partial(analysis, analysis->shows_self);
    if (names)
        g_ptr_array_add(
            notes,
            g_strdup_printf("traced for only part of the time, so counts may be too low%s: %s",
                            analysis->shows_self ? " and their callers' self times too high" : "",
                            names));
}

static void note_throttled(const Analysis *analysis, GPtrArray *notes)
{
    const GPtrArray *functions = analysis->recording->functions;
    uint64_t count = 0;
    for (size_t i = 0; i < functions->len; i++) {
        const Function *function = functions->pdata[i];
        count += function->throttled_ns &&
                 (analysis->shows_self || selection_has_function(analysis->selection, function));
    }
    add_counted(notes, count, "hot function",
                "throttled by the budget (see --hooks): later calls are not counted%s",
                analysis->shows_self ? ", and are in the callers' self times" : "");
}

static bool spans_pause(const Profile *profile)
{
    for (size_t i = 0; profile && i < profile->rows->len; i++)
        if (((const ProfileRow *)profile->rows->pdata[i])->spans_pause)
            return true;
    return false;
}

// Those of any function, since a selection of functions does not change a self time.
static uint64_t count_without_duration(const Analysis *analysis)
{
    const Recording *recording = analysis->recording;
    uint64_t count = recording->losses.uncounted;
    for (size_t i = 0; i < recording->tallies->len; i++) {
        const Tally *tally = &g_array_index(recording->tallies, Tally, i);
        // The calls in a pool of threads may be those of any thread.
        if (!tally->led_to_exec &&
            (!tally->thread->tid || selection_has_thread(analysis->selection, tally->thread)))
            count += tally->sums.untimed;
    }
    return count;
}

static void note_pools(const Analysis *analysis, GPtrArray *notes)
{
    const Selection *selection = analysis->selection;
    const GArray *tallies = analysis->recording->tallies;
    uint64_t count = 0;
    for (size_t i = 0; i < tallies->len; i++) {
        const Tally *tally = &g_array_index(tallies, Tally, i);
        const Process *process = tally->thread->process;
        if (!tally->thread->tid && !selection_has_thread(selection, tally->thread) &&
            (!process->pid || selection_has_process(selection, process)))
            count += tally->timed + tally->sums.untimed;
    }
    add_counted(notes, count, "call",
                "left out: pooled as thread 0, so whose they are is not known");
}

static void note_self_times(const Analysis *analysis, GPtrArray *notes)
{
    const Losses *losses = &analysis->recording->losses;
    if (analysis->tree_hides_callees && losses->unwritten)
        g_ptr_array_add(notes, g_strdup("self times in stacks and trees may include callees that "
                                        "were counted but not written"));
    if (spans_pause(find_profile(analysis)))
        g_ptr_array_add(notes, g_strdup("recording was paused during some calls, so what they "
                                        "called then, and their self time, is not known"));
    add_counted(notes, count_without_duration(analysis), "call",
                "not timed; any time spent there counts as the caller's self time");
    if (losses->bad)
        g_ptr_array_add(notes, g_strdup("self times may include the calls in skipped records"));
}

static void note_stacks(const StackProfile *stacks, GPtrArray *notes)
{
    if (stacks->by_tick > stacks->in_kernel)
        g_ptr_array_add(notes,
                        g_strdup("samples were taken by CPU timers, which fire only at the "
                                 "kernel's tick; each is weighted by the periods it overran"));
    if (!stacks->taken)
        g_ptr_array_add(notes, g_strdup("no sample is selected"));
}

static void note_other_sources(const Recording *recording, GPtrArray *notes)
{
    for (Source source = SOURCE_SAMPLES; source <= SOURCE_BRANCHES; source++)
        if (journals_exist(recording, source))
            g_ptr_array_add(notes, g_strdup_printf("see --source %s", source_name(source)));
    if (recording->has_waits)
        g_ptr_array_add(notes, g_strdup("see --waits"));
}

GPtrArray *notes_on_losses(const Analysis *analysis)
{
    const Recording *recording = analysis->recording;
    const Losses *losses = &recording->losses;
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    note_runs(analysis, notes);
    const Selection *selection = analysis->selection;
    // A flight recorder does not choose among heap blocks or branches.
    Source source = analysis->stacks ? analysis->stacks->source : analysis->request->source;
    if (!analysis->is_interval && source != SOURCE_HEAP && source != SOURCE_BRANCHES)
        notes_add_on_kept(recording,
                          selection->tids->len || selection->pids->len ||
                              analysis->profiles[PROFILE_BY_THREAD],
                          notes);
    if (!analysis->is_interval)
        note_untraced(recording->untraced, notes);
    notes_on_waits(analysis, notes);
    if (analysis->stacks)
        note_stacks(analysis->stacks, notes);
    else if (analysis->request->source == SOURCE_CALLS ||
             analysis->request->source == SOURCE_BRANCHES) {
        spans_add_notes(recording, notes);
        note_partial(analysis, notes);
        note_throttled(analysis, notes);
        notes_add_on_modules(recording, notes);
    }
    if (analysis->stacks || analysis->shows_only_waits || analysis->request->source != SOURCE_CALLS)
        return notes;
    add_counted(notes, losses->torn, "torn record", "skipped: %s", losses->first_torn);
    add_counted(notes, losses->bad, "bad record", "skipped: %s", losses->first_bad);
    if (losses->is_out_of_order)
        g_ptr_array_add(notes, g_strdup("calls are far out of the order of their leave times, so "
                                        "nesting and self time are not known"));
    add_counted(notes, losses->uncounted, "call", "lost: not even counted");
    add_counted(notes, losses->unbucketed, "call",
                "only summed up for want of room, and taken at their mean in percentiles");
    note_pools(analysis, notes);
    add_counted(
        notes, losses->faulted, "call",
        "lost from the record files by a fault, such as a full disk, but still in the histograms");
    if (analysis->shows_history)
        return notes;
    if (!selection_takes_tallies(selection) || analysis->lists_calls)
        add_counted(notes, count_tallied(analysis), "call",
                    "left out: only counted or in histograms, not written");
    if (analysis->is_interval)
        return notes;
    if (analysis->shows_self)
        note_self_times(analysis, notes);
    note_unfinished(analysis, notes);
    note_empty_selection(analysis, notes);
    if (!has_any_call(recording))
        note_other_sources(recording, notes);
    return notes;
}

// One function over all of a profile's rows.
typedef struct {
    const Function *function;
    uint64_t calls, timed_calls, total_ns, inner_calls, capture_ns, own_capture_ns;
} Load;

static int compare_loads(const void *left, const void *right)
{
    const Load *a = left;
    const Load *b = right;
    if (a->calls != b->calls)
        return a->calls > b->calls ? -1 : 1;
    return a->function && b->function ? strcmp(a->function->name, b->function->name) : 0;
}

// The most called first.
static GArray *sum_loads(const Recording *recording, const Profile *profile)
{
    GArray *loads = g_array_new(false, true, sizeof(Load));
    g_array_set_size(loads, recording->functions->len);
    for (size_t i = 0; i < profile->rows->len; i++) {
        const ProfileRow *row = profile->rows->pdata[i];
        Load *load = &g_array_index(loads, Load, row->function->index);
        load->function = row->function;
        load->calls += profile_row_count(row);
        load->timed_calls += profile_row_has_times(row) ? row->durations.count : 0;
        load->total_ns += row->durations.total_ns;
        load->inner_calls += row->inner_calls;
        load->capture_ns += row->capture_ns;
        load->own_capture_ns += row->own_capture_ns;
    }
    g_array_sort(loads, compare_loads);
    return loads;
}

typedef struct {
    double inside_ns, total_ns;
} Costs;

// Of the run where they were highest.
static Costs find_costs(const Recording *recording)
{
    Costs costs = {0};
    for (size_t i = 0; i < recording->runs->len; i++) {
        const SessionHeader *session = &((const Run *)recording->runs->pdata[i])->folder->session;
        if (session->cost_total_ps / 1000.0 > costs.total_ns)
            costs = (Costs){session->cost_inside_ps / 1000.0, session->cost_total_ps / 1000.0};
    }
    return costs;
}

static bool is_too_short(const Load *load, Costs costs)
{
    return load->timed_calls && load->timed_calls * costs.inside_ns >= MOSTLY / 2 * load->total_ns;
}

static bool is_mostly_ours(const Load *load, Costs costs)
{
    return load->inner_calls &&
           load->timed_calls * costs.inside_ns + load->inner_calls * costs.total_ns >=
               MOSTLY * load->total_ns;
}

static bool is_inflated(const Load *load, G_GNUC_UNUSED Costs costs)
{
    return load->capture_ns && load->capture_ns >= MOSTLY / 2 * load->total_ns;
}

// "a, b and 3 more", or NULL.
// A few calls may have paid for the first touch of a page, and are not worth a word.
static bool has_costly_values(const Load *load, G_GNUC_UNUSED Costs costs)
{
    enum { LEAST_COST_NS = 1000000, FEWEST_CALLS = 100 };
    return load->own_capture_ns > MAX(load->total_ns, LEAST_COST_NS) && load->calls >= FEWEST_CALLS;
}

static char *list_names(const GArray *loads, Costs costs, bool (*fits)(const Load *, Costs))
{
    GString *text = g_string_new(NULL);
    size_t count = 0;
    for (size_t i = 0; i < loads->len; i++) {
        const Load *load = &g_array_index(loads, Load, i);
        if (fits(load, costs) && count++ < MOST_NAMES)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "",
                                   function_title(load->function));
    }
    if (count > MOST_NAMES)
        g_string_append_printf(text, " and %zu more", count - MOST_NAMES);
    return g_string_free(text, count == 0);
}

// The time for which the selected threads were seen to run.
static double measure_thread_time(const Analysis *analysis, double *pause_ns)
{
    g_autoptr(GPtrArray) threads = selection_list_threads(analysis->selection, analysis->recording);
    double total_ns = 0;
    for (size_t i = 0; i < threads->len; i++) {
        const Thread *thread = threads->pdata[i];
        bool ends_with_its_calls =
            thread->shortest_unwritten_ns == UINT64_MAX && !thread->process->kept;
        uint64_t end_ns = ends_with_its_calls ? thread->end_ns : thread->process->run->end_ns;
        total_ns += end_ns - MIN(end_ns, thread->start_ns);
        for (size_t j = 0; j < thread->pauses->len; j++)
            *pause_ns += g_array_index(thread->pauses, Pause, j).duration_ns;
    }
    return total_ns;
}

static void note_hottest(const Analysis *analysis, const GArray *loads, Costs costs,
                         GPtrArray *notes)
{
    double calls = 0;
    for (size_t i = 0; i < loads->len; i++)
        calls += g_array_index(loads, Load, i).calls;
    double cost_ns = calls * costs.total_ns;
    double thread_ns = measure_thread_time(analysis, &cost_ns);
    if (calls * costs.total_ns < NOTICEABLY * thread_ns || calls < 1000 || thread_ns == 0)
        return;
    g_autofree char *cost = units_duration(cost_ns);
    GString *text = g_string_new(NULL);
    bool is_spread = g_array_index(loads, Load, 0).calls < NOTICEABLY * calls;
    g_string_append_printf(
        text, "tracing took about %s, %.0f%% of the threads' time; to lower that, %s", cost,
        100 * MIN(cost_ns / thread_ns, 1), is_spread ? "trace fewer functions" : "exclude");
    for (size_t i = 0; i < MIN(loads->len, MOST_NAMES); i++) {
        const Load *load = &g_array_index(loads, Load, i);
        if (load->calls < NOTICEABLY * calls)
            break;
        g_string_append_printf(text, "%s %s (%.0f%%%s)", i ? "," : "",
                               function_title(load->function), 100 * load->calls / calls,
                               i ? "" : " of the calls");
    }
    g_ptr_array_add(notes, g_string_free(text, false));
}

static void note_folded(const Analysis *analysis, GPtrArray *notes)
{
    const GPtrArray *functions = analysis->recording->functions;
    g_autoptr(Folding) folding = folding_new();
    size_t count = 0;
    for (size_t i = 0; i < functions->len && count <= MOST_NAMES; i++) {
        const Function *function = functions->pdata[i];
        if ((!function->is_used && !folding_may_lose_calls(function)) ||
            !selection_has_function(analysis->selection, function))
            continue;
        g_autofree char *folded = folding_describe(folding, function, MOST_NAMES);
        if (folded && count++ < MOST_NAMES)
            g_ptr_array_add(notes, g_strdup_printf("%s %s", function_title(function), folded));
    }
    if (count > MOST_NAMES)
        g_ptr_array_add(notes, g_strdup("more functions share their code; see --hooks"));
}

GPtrArray *notes_on_overhead(const Analysis *analysis, const Profile *profile)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    note_folded(analysis, notes);
    Costs costs = find_costs(analysis->recording);
    if (costs.total_ns == 0)
        return notes;
    g_autoptr(GArray) loads = sum_loads(analysis->recording, profile);
    g_autofree char *too_short = list_names(loads, costs, is_too_short);
    g_autofree char *mostly_ours = list_names(loads, costs, is_mostly_ours);
    g_autofree char *inflated = list_names(loads, costs, is_inflated);
    bool compensates = analysis->selection->compensates;
    if (too_short)
        g_ptr_array_add(
            notes,
            g_strdup_printf("too short to measure well, as timing a call adds %.0f ns to it: %s",
                            costs.inside_ns, too_short));
    if (mostly_ours && !compensates)
        g_ptr_array_add(notes,
                        g_strdup_printf("mostly the cost of tracing callees, %.0f ns each, which "
                                        "--compensate takes out: %s",
                                        costs.total_ns, mostly_ours));
    g_autofree char *costly = list_names(loads, costs, has_costly_values);
    if (costly)
        g_ptr_array_add(
            notes, g_strdup_printf(
                       "recording their values or usage took longer than the calls; record with "
                       "--no-args, or lower max_depth or max_elements in the configuration: %s",
                       costly));
    if (inflated && !compensates)
        g_ptr_array_add(notes, g_strdup_printf("inflated by recording their callees' arguments or "
                                               "usage, which --compensate takes out: %s",
                                               inflated));
    if (selection_takes_tallies(analysis->selection))
        note_hottest(analysis, loads, costs, notes);
    return notes;
}
