// Words the finding: a few sentences for each hump that is worth telling, as far as there is room.
#include "analyzer/studies/tail_private.h"
#include "common/cli/units.h"

enum { LONGEST_FINDING = 500, LONGEST_NAME = 60, LONGEST_EXAMPLE = 100, ENOUGH_CALLS = 20 };
static const double LEAST_PART = 0.15, LEAST_TRAIT = 0.5, WEIGHTY = 0.2;

typedef enum { TELL_ALL, TELL_LESS, TELL_LEAST } Detail;

typedef struct {
    const Tail *tail;
    GString *text;
    Detail detail;
} Wording;

static void append_shortened(GString *text, const char *name, size_t longest)
{
    size_t length = strlen(name), half = longest / 2;
    if (length <= longest) {
        g_string_append(text, name);
        return;
    }
    g_string_append_len(text, name, g_utf8_find_prev_char(name, name + half) - name);
    g_string_append_printf(text, "...%s", g_utf8_find_next_char(name + length - half, NULL));
}

static void append_name(const Wording *wording, const char *name)
{
    append_shortened(wording->text, name, wording->detail < TELL_LEAST ? SIZE_MAX : LONGEST_NAME);
}

// Its functions from `first` to before `end`. With the part's source line, if `part` is not NULL.
static void append_functions(const Wording *wording, const GPtrArray *chain, size_t first,
                             size_t end, const TailPart *part)
{
    bool is_brief = wording->detail > TELL_ALL && end - first > 3, is_in_gap = false;
    for (size_t i = first; i < end; i++) {
        const Function *function = chain->pdata[i];
        if (is_brief && i > first && i + 1 < end && !(part && function == part->line_function))
            function = NULL;
        if (!function && is_in_gap)
            continue;
        is_in_gap = !function;
        g_string_append(wording->text, i > first ? " > " : "");
        append_name(wording, function ? function_title(function) : "...");
        if (part && part->line && function == part->line_function)
            g_string_append_printf(wording->text, " (%s)", part->line);
    }
}

static void append_chain(const Wording *wording, const TailPart *part)
{
    const GPtrArray *chain = part->chain;
    append_functions(wording, chain, 0, part->whole, part);
    if (part->whole < chain->len) {
        g_string_append(wording->text, ", mostly in ");
        append_functions(wording, chain, part->whole + !chain->pdata[part->whole], chain->len,
                         part);
    }
    if (part->landmark && wording->detail < TELL_LEAST)
        g_string_append_printf(wording->text, ", a caller of %s", function_title(part->landmark));
}

static bool append_many(const Wording *wording, const TailPart *part)
{
    if (part->largest_of_many) {
        g_string_append(wording->text, " in many functions, none with much of it; the largest is ");
        append_name(wording, function_title(part->largest_of_many));
    }
    return part->largest_of_many;
}

// What the ranked causes know of the self time in which the part ends.
static const Cause *find_self_time(const Tail *tail, const TailPart *part)
{
    const Function *deepest = tail_part_deepest(part);
    for (size_t i = 0; tail_part_computes(part) && !part->is_sampled && !part->largest_of_many &&
                       i < tail->causes->len;
         i++) {
        const Cause *cause = &g_array_index(tail->causes, Cause, i);
        if (deepest ? cause->kind == CAUSE_CALLEE &&
                          g_str_equal(cause->subject, function_title(deepest))
                    : cause->kind == CAUSE_SELF || cause->kind == CAUSE_UNKNOWN)
            return cause;
    }
    return NULL;
}

static void append_wait(const Wording *wording, const char *before, const TailWait *wait)
{
    g_string_append(wording->text, before);
    append_name(wording, wait->object);
}

// Leads on to a place. `object` is what was waited for, or NULL; its name may end in a clause.
static void append_in(const Wording *wording, const char *object)
{
    bool has_clause = object && (strstr(object, " used by ") || strstr(object, " that "));
    g_string_append(wording->text, has_clause ? ", in " : " in ");
}

static void append_first_wait(const Wording *wording, const TailPart *part)
{
    append_wait(wording, "a wait for ", &part->first);
    g_autofree char *named_already =
        part->site->len ? g_strconcat(" used by ", function_title(part->site->pdata[0]), NULL)
                        : NULL;
    if (named_already && !g_str_has_suffix(part->first.object, named_already) &&
        wording->detail < TELL_LEAST) {
        append_in(wording, part->first.object);
        append_functions(wording, part->site, 0, part->site->len, NULL);
    }
}

// `previous` is the part that was told before, or NULL.
static void append_other_thread(const Wording *wording, const TailPart *part,
                                const TailPart *previous)
{
    GString *text = wording->text;
    bool is_same_wait = previous && !g_strcmp0(previous->first.object, part->first.object);
    if (is_same_wait)
        g_string_append(text, "the same wait");
    else
        append_first_wait(wording, part);
    if (part->starting) {
        g_string_append(text, ", while ");
        append_name(wording, part->starting);
        g_string_append_printf(text, " %s (loading the collector makes that slower)",
                               strstr(part->starting, " and ") ? "start" : "starts");
        return;
    }
    if (part->last.object)
        append_wait(wording, ", behind another thread's wait for ", &part->last);
    bool is_same_thread = is_same_wait && !g_strcmp0(previous->thread, part->thread);
    g_string_append_printf(text, ", while %s ",
                           is_same_thread ? "it" : part->thread ?: "another thread");
    if (part->is_unrecorded)
        g_string_append(text, "is not yet recorded (loading the collector makes a start slower)");
    else if (part->end.kind == WAITED_FILE && part->end.object)
        append_wait(wording, "does file I/O on ", &part->end);
    else if (part->end.object && part->end.kind != WAITED_SLEEP)
        append_wait(wording, "waits for ", &part->end);
    else
        g_string_append(text, part->end.object ? "sleeps" : "runs");
    if (append_many(wording, part))
        return;
    if (part->chain->len && part->end.object)
        append_in(wording, part->end.object);
    else if (part->chain->len)
        g_string_append_c(text, ' ');
    append_chain(wording, part);
}

bool tail_part_may_be_throttled(const Tail *tail, const TailPart *part)
{
    const GPtrArray *all = tail->function->recording->functions;
    for (size_t i = 0; tail_part_computes(part) && !part->chain->len && !part->largest_of_many &&
                       !part->is_sampled && i < all->len;
         i++)
        if (((const Function *)all->pdata[i])->throttled_ns)
            return true;
    return false;
}

static void append_own_thread(const Wording *wording, const TailPart *part)
{
    static const char *const COMPUTING[] = {[FAULTS_DO_NOT_MATTER] = "computing",
                                            [FAULTS_MAY_MATTER] = "computing or page faults",
                                            [FAULTS_MATTER] = "page faults and computing"};
    GString *text = wording->text;
    if (part->end.object && part->end.kind != WAITED_SLEEP)
        append_wait(wording, part->end.kind == WAITED_FILE ? "file I/O on " : "a wait for ",
                    &part->end);
    else if (part->end.object)
        g_string_append(text, part->polls ? "repeated sleeps" : "a sleep");
    else if (part->pages)
        g_string_append(text, "page faults that read from disk,");
    else if (part->throws)
        g_string_append(text, "throwing exceptions");
    else if (part->spins)
        g_string_append(text, "spinning");
    // Only with waits is it known that the thread was on the CPU.
    else if (wording->tail->function->recording->has_waits)
        g_string_append(text, COMPUTING[part->faulting]);
    else
        g_string_append(text, "spent");
    if (part->end.object && !part->chain->len && !part->line &&
        (part->end.kind == WAITED_CPU || part->end.kind == WAITED_OTHER))
        return;
    if (append_many(wording, part))
        return;
    append_in(wording, part->end.object);
    g_string_append(text, part->chain->len ? "" : "its own code");
    append_chain(wording, part);
    if (!part->chain->len && part->line)
        g_string_append_printf(text, " (%s)", part->line);
    if (part->end.object && part->end.kind == WAITED_LOCK)
        g_string_append(text, "; who held it is not known");
    if (tail_part_may_be_throttled(wording->tail, part))
        g_string_append(text, " or in callees that the budget switched off");
    const GPtrArray *sampled = wording->tail->slow_stacks;
    if (sampled && sampled->len && !part->is_sampled &&
        !wording->tail->function->recording->has_waits)
        g_string_append(text, ", where samples did not see it run");
}

static void append_use(const Wording *wording, SpanUse use)
{
    if (use == SPAN_USE_OWN)
        g_string_append(wording->text, "its own work: ");
    else if (use == SPAN_USE_IDLE)
        g_string_append(wording->text, "idle, until a peer is ready: ");
    else if (use == SPAN_USE_OTHERS)
        g_string_append_printf(wording->text, "queueing behind work for another %s: ",
                               function_title(wording->tail->function));
}

static void append_part(const Wording *wording, const TailPart *part, const TailPart *previous)
{
    GString *text = wording->text;
    const Cause *self = find_self_time(wording->tail, part);
    const char *whole = previous ? "" : " of the extra time";
    if (self && self->kind == CAUSE_UNKNOWN) {
        g_string_append_printf(text,
                               " The recording cannot tell where %.0f%%%s is, as callees may not "
                               "have been written.",
                               100 * part->share, whole);
        return;
    }
    g_string_append_printf(text, " %.0f%%%s is ",
                           100 * MAX(part->share - (self ? self->doubt : 0), 0), whole);
    append_use(wording, part->use);
    if (part->first.object)
        append_other_thread(wording, part, previous);
    else
        append_own_thread(wording, part);
    g_autofree char *faults = units_count(part->faults);
    if (part->faults)
        g_string_append_printf(text, ", with about %s page fault%s", faults,
                               units_plural(part->faults));
    g_string_append(text, self && self->may_hide_callees ? " or its unwritten callees." : ".");
}

static void append_trait(const Wording *wording, const Cause *cause)
{
    const char *verb = cause->kind == CAUSE_PAGE_FAULTS ? "took"
                       : cause->kind == CAUSE_BURST     ? "came in"
                       : cause->kind >= CAUSE_CALLER    ? "were"
                                                        : "had";
    g_string_append_printf(wording->text, " %.0f%% of them %s ", 100 * cause->slow.fraction, verb);
    append_name(wording, cause->subject);
    g_string_append_printf(wording->text, ", against %.0f%% of typical calls.",
                           100 * cause->typical.fraction);
}

// Without waits, the calls' usage may still tell whether they ran.
static void append_usage(const Wording *wording)
{
    const GArray *causes = wording->tail->causes;
    for (size_t i = 0; !wording->tail->function->recording->has_waits && i < causes->len; i++) {
        const Cause *cause = &g_array_index(causes, Cause, i);
        if ((cause->kind == CAUSE_WAITING || cause->kind == CAUSE_PREEMPTED) &&
            cause->share >= LEAST_PART)
            g_string_append_printf(wording->text,
                                   " A slow call is off the CPU, %s, for %.0f%% of its extra time.",
                                   cause->subject, 100 * cause->share);
    }
}

// Beside a real cause, the usual code is often a little slower too, as after a change of CPU.
static bool is_bystander(const Tail *tail, const Hump *hump, const TailPart *part)
{
    static const double A_LITTLE = 0.5;
    double extra_ns = part->share * ((double)hump->median_ns - tail->typical_ns);
    return !part->end.object && extra_ns < A_LITTLE * part->typical_share * tail->typical_ns;
}

// What many typical calls have too, such as a counter's upper half, is mostly a sign of the time.
static const Cause *find_trait(const Hump *hump)
{
    static const double MOST_TYPICAL = 1.0 / 3;
    const Cause *trait = hump->traits->len ? &g_array_index(hump->traits, Cause, 0) : NULL;
    return trait && trait->share >= LEAST_TRAIT && trait->typical.fraction <= MOST_TYPICAL ? trait
                                                                                           : NULL;
}

static void append_explanation(const Wording *wording, const Hump *hump, bool is_first)
{
    const TailPart *previous = NULL;
    for (size_t i = 0; i < hump->parts->len; i++) {
        const TailPart *part = &g_array_index(hump->parts, TailPart, i);
        if (i && (part->share < LEAST_PART || i + wording->detail > TELL_LEAST ||
                  is_bystander(wording->tail, hump, part)))
            continue;
        append_part(wording, part, previous);
        previous = part;
    }
    if (is_first)
        append_usage(wording);
    if (hump->correlation)
        g_string_append_printf(wording->text, " As a correlation only: %s.", hump->correlation);
    const Cause *trait = find_trait(hump);
    if (trait)
        append_trait(wording, trait);
    if (is_first && hump->example &&
        !(trait && trait->kind == CAUSE_VALUE && strstr(hump->example, trait->subject))) {
        g_string_append(wording->text, hump->calls == 1 ? " It had " : " The slowest had ");
        append_shortened(wording->text, hump->example, LONGEST_EXAMPLE);
        g_string_append_c(wording->text, '.');
    }
}

// The collector's own work may be due to something rare that the program does, such as dlopen.
static bool append_occasion(const Wording *wording, const Hump *hump)
{
    if (hump->verdict != HUMP_COLLECTOR || !hump->parts)
        return false;
    g_autofree char *net = units_duration(hump->net_ns);
    g_string_append(wording->text, " Only they run ");
    const TailPart *part = &g_array_index(hump->parts, TailPart, 0);
    append_functions(wording, part->chain, 0, part->whole, part);
    g_string_append_printf(
        wording->text,
        ", but most of the time is the collector's work there. Without that they "
        "take at most %s.",
        net);
    return true;
}

static void append_verdict(const Wording *wording, const Hump *hump, bool is_first)
{
    static const char *const VERDICTS[] = {
        [HUMP_UNWRITTEN] = " None of them was written, so the recording cannot tell why.",
        [HUMP_COLLECTOR] = " That is our doing, not the program's: the collector's pauses, or "
                           "hooks that the budget had not yet switched off.",
        [HUMP_SAMPLED] = " That is our doing, not the program's: many were hit by a stack sample.",
        [HUMP_UNSEEN] = " There is no clear cause: the extra time is in its own code or in callees "
                        "that the budget switched off, and is too short for samples. Cold caches "
                        "look like that. To see more, give a larger --budget.",
        [HUMP_OUTER] = " Such a call only encloses many of the others.",
        [HUMP_UNCLEAR] = " There is no clear cause: they run the same code as typical calls, only "
                         "slower, as with interrupts, cold caches or a busy host.",
    };
    if (hump->verdict == HUMP_EXPLAINED) {
        append_explanation(wording, hump, is_first);
        return;
    }
    if (append_occasion(wording, hump))
        return;
    if (hump->verdict == HUMP_UNWRITTEN && wording->tail->is_of_written_only) {
        g_string_append(wording->text,
                        " None of them was kept whole, so the recording cannot tell why.");
        return;
    }
    g_string_append(wording->text, VERDICTS[hump->verdict]);
    if (is_first && hump->verdict != HUMP_UNWRITTEN && hump->verdict != HUMP_OUTER &&
        hump->verdict != HUMP_UNSEEN)
        g_string_append(wording->text, wording->tail->function->recording->has_waits
                                           ? " Record for longer, or while the problem shows."
                                           : " To see more, use record --why.");
}

static char *count_calls(const Hump *hump)
{
    g_autofree char *count = units_count(hump->calls);
    return g_strconcat(hump->is_count_estimated ? "about " : "", count, NULL);
}

static void append_hump(const Wording *wording, const Hump *hump, bool is_first)
{
    const Tail *tail = wording->tail;
    GString *text = wording->text;
    g_autofree char *slow = units_duration(hump->median_ns);
    g_autofree char *typical = units_duration(tail->typical_ns);
    g_autofree char *calls = count_calls(hump), *all = units_count(tail->all_calls);
    const char *verb = hump->calls == 1 ? "takes" : "take";
    if (is_first) {
        g_string_append(text, hump->calls == 1 ? "One slow call of " : "Slow calls of ");
        append_name(wording, function_title(tail->function));
        g_string_append_printf(text, " %s %s instead of %s (%s of %s%s).", verb, slow, typical,
                               calls, all, tail->is_of_written_only ? " written calls" : "");
    } else if (hump->calls == 1) {
        g_string_append_printf(text, " Another takes %s.", slow);
    } else {
        g_string_append_printf(
            text, hump->is_count_estimated ? " Others, %s, take %s." : " Another %s take %s.",
            calls, slow);
    }
    append_verdict(wording, hump, is_first);
}

static int compare_humps(const void *left, const void *right)
{
    double a = (*(const Hump *const *)left)->weight, b = (*(const Hump *const *)right)->weight;
    return (a < b) - (a > b);
}

// One helper may end the chains of two different causes.
static bool have_same_ends(const TailPart *a, const TailPart *b)
{
    return tail_part_deepest(a) == tail_part_deepest(b) &&
           (!a->chain->len || !b->chain->len || a->chain->pdata[0] == b->chain->pdata[0]);
}

static bool have_same_cause(const Hump *left, const Hump *right)
{
    if (left->verdict != HUMP_EXPLAINED || right->verdict != HUMP_EXPLAINED)
        return left->verdict == right->verdict;
    const TailPart *a = &g_array_index(left->parts, TailPart, 0);
    const TailPart *b = &g_array_index(right->parts, TailPart, 0);
    return have_same_ends(a, b) && a->use == b->use && !find_trait(right) &&
           !g_strcmp0(a->first.object, b->first.object) && !g_strcmp0(a->end.object, b->end.object);
}

// Returns how many humps had no room. The first is told whatever its length.
static size_t append_humps(const Wording *wording, const GPtrArray *humps)
{
    size_t left_out = 0;
    for (size_t i = 0; i < humps->len; i++) {
        const Hump *hump = humps->pdata[i];
        size_t length = wording->text->len;
        if (i && have_same_cause(humps->pdata[i - 1], hump) && !left_out) {
            g_autofree char *calls = count_calls(hump);
            g_autofree char *slow = units_duration(hump->median_ns);
            bool goes_on = i > 1 && have_same_cause(humps->pdata[i - 2], humps->pdata[i - 1]);
            g_string_append_printf(
                g_string_truncate(wording->text, length - goes_on),
                goes_on ? ", and %s of %s." : " The same holds for %s more of %s.", calls, slow);
        } else {
            append_hump(wording, hump, !i);
        }
        if (i && wording->text->len > LONGEST_FINDING) {
            g_string_append_c(g_string_truncate(wording->text, length - 1), '.');
            left_out++;
        }
    }
    return left_out;
}

static char *word_no_tail(const Tail *tail)
{
    const char *title = function_title(tail->function);
    g_autofree char *typical = units_duration(tail->typical_ns);
    if (tail->all_calls == 1 && !tail->is_of_written_only)
        return g_strdup_printf("%s has one call, too few to compare. Record for longer, or name a "
                               "function that is called again and again.",
                               title);
    if (tail->all_calls < 2)
        return g_strdup_printf("%s has too few written calls to compare. Record for longer.",
                               title);
    if (tail->rule.threshold_ns > tail->typical_ns) {
        g_autofree char *threshold = units_duration(tail->rule.threshold_ns);
        return g_strdup_printf("No call of %s takes %s or more; the typical one takes %s.", title,
                               threshold, typical);
    }
    g_autofree char *advice = g_strdup_printf(" There are only %ju calls; record for longer.",
                                              (uintmax_t)tail->all_calls);
    return g_strdup_printf(tail->is_of_written_only
                               ? "No written call of %s stands out from their median of %s.%s"
                               : "No call of %s stands out from the typical %s.%s",
                           title, typical, tail->all_calls < ENOUGH_CALLS ? advice : "");
}

GPtrArray *tail_list_told_humps(const Tail *tail)
{
    GPtrArray *humps = g_ptr_array_new();
    for (size_t i = 0; i < tail->humps->len; i++)
        if (g_array_index(tail->humps, Hump, i).is_told)
            g_ptr_array_add(humps, &g_array_index(tail->humps, Hump, i));
    g_ptr_array_sort(humps, compare_humps);
    return humps;
}

char *tail_word_finding(const Tail *tail)
{
    g_autoptr(GPtrArray) humps = tail_list_told_humps(tail);
    GString *text = g_string_new(NULL);
    // The first calls, among hooks that are still being switched off, are no sample of the others.
    if (tail->function->throttled_ns &&
        (!humps->len || ((const Hump *)humps->pdata[0])->verdict != HUMP_EXPLAINED)) {
        g_autofree char *calls = units_count(tail->all_calls);
        g_string_append(text, "The budget switched off the hook of ");
        append_shortened(text, function_title(tail->function), LONGEST_EXAMPLE);
        g_string_append_printf(text,
                               " after %s calls, which show no cause. Name it with --why to "
                               "see all its calls.",
                               calls);
        return g_string_free(text, false);
    }
    if (!humps->len) {
        g_autofree char *none = word_no_tail(tail);
        g_string_append(text, none);
    }
    for (Detail detail = TELL_ALL; humps->len && detail <= TELL_LEAST; detail++) {
        size_t left_out = append_humps(&(Wording){tail, g_string_truncate(text, 0), detail}, humps);
        // A weighty second hump is worth shorter chains, and a third is not.
        bool lacks_second = left_out && left_out + 1 == humps->len &&
                            ((const Hump *)humps->pdata[1])->weight >=
                                WEIGHTY * ((const Hump *)humps->pdata[0])->weight;
        if (text->len <= LONGEST_FINDING && (!lacks_second || detail))
            break;
    }
    static const char THROTTLED[] =
        " The budget switched its hook off early; name it with --why to see all its calls.";
    if (tail->function->throttled_ns && text->len + strlen(THROTTLED) <= LONGEST_FINDING)
        g_string_append(text, THROTTLED);
    if (text->len > LONGEST_FINDING) {
        g_string_truncate(text, g_utf8_find_prev_char(text->str, text->str + LONGEST_FINDING - 2) -
                                    text->str);
        g_string_append(text, "...");
    }
    return g_string_free(text, false);
}
