#include "analyzer/studies/tail_parts.h"

#include "analyzer/studies/tail_descent.h"

enum { MOST_PARTS = 4, ENOUGH_TYPICAL_SAMPLES = 10 };
static const double LEAST_SHARE = 0.05;

enum { WAIT_CODES = WAITED_KINDS + 2, TIME_KINDS = SPAN_USES * WAIT_CODES * WAIT_CODES };

// By the use of a span's thread, by the call's own wait, and by what the last thread did.
static size_t kind_of(const Term *term)
{
    const SliceKey *key = &term->slice->key;
    return key->use * WAIT_CODES * WAIT_CODES +
           (key->first.object ? key->first.kind + 2 : 0) * WAIT_CODES +
           (key->end.object ? key->end.kind + 2 : key->is_unrecorded);
}

// Moves out the terms of the kind that has the most extra time.
static GArray *take_largest_kind(GArray *terms)
{
    double extra[TIME_KINDS] = {0};
    size_t largest = kind_of(term_at(terms, 0)), kept = 0;
    for (size_t i = 0; i < terms->len; i++)
        extra[kind_of(term_at(terms, i))] += term_ns(term_at(terms, i));
    for (size_t i = 0; i < terms->len; i++)
        if (extra[kind_of(term_at(terms, i))] > extra[largest])
            largest = kind_of(term_at(terms, i));
    GArray *taken = g_array_new(false, false, sizeof(Term));
    for (size_t i = 0; i < terms->len; i++) {
        Term term = *term_at(terms, i);
        if (kind_of(&term) == largest)
            g_array_append_val(taken, term);
        else
            g_array_index(terms, Term, kept++) = term;
    }
    g_array_set_size(terms, kept);
    return taken;
}

static int compare_parts(const void *left, const void *right)
{
    double a = ((const TailPart *)left)->share, b = ((const TailPart *)right)->share;
    return (a < b) - (a > b);
}

GArray *tail_find_parts(const Slicer *slicer, const Slices *slow, const Slices *typical,
                        double typical_ns)
{
    GArray *parts = g_array_new(false, false, sizeof(TailPart));
    g_array_set_clear_func(parts, tail_part_clear);
    g_autoptr(GArray) terms = g_array_new(false, false, sizeof(Term));
    terms_add(terms, slow, 1.0 / slow->calls);
    if (typical)
        terms_add(terms, typical, -1.0 / typical->calls);
    double unmatched_ns = typical ? 0 : typical_ns, shares = 0;
    double extra_ns = terms_sum(terms).extra - unmatched_ns;
    for (size_t i = 0; i < MOST_PARTS && terms->len && extra_ns > 0; i++) {
        g_autoptr(GArray) taken = take_largest_kind(terms);
        g_autoptr(GPtrArray) chain = g_ptr_array_new();
        Descent descent = {slicer, typical, taken, .chain = chain};
        descent_run(&descent, terms);
        double share = (descent.sum.extra - unmatched_ns) / extra_ns;
        if (share < LEAST_SHARE)
            continue;
        TailPart part = descent_describe(&descent);
        shares += part.share = share;
        part.pages = !parts->len && tail_part_computes(&part) &&
                     slow->paging_ns / slow->calls > descent.sum.extra / 2;
        if (typical)
            part.typical_share =
                (typical->samples >= ENOUGH_TYPICAL_SAMPLES ? descent.sum : descent.traced_sum)
                    .typical /
                MAX(typical->ns / typical->calls, 1);
        g_array_append_val(parts, part);
    }
    // Slow calls may also save time somewhere. Then the shares are of all the time that they add.
    for (size_t i = 0; shares > 1 && i < parts->len; i++)
        g_array_index(parts, TailPart, i).share /= shares;
    g_array_sort(parts, compare_parts);
    return parts;
}

// A library's function says less than the program's own that called it.
static bool is_as_telling(const Descent *descent, const Function *callee, const Function *caller)
{
    return descent_is_familiar(descent, caller) ? descent_is_familiar(descent, callee)
                                                : !descent_is_runtime(descent, callee);
}

// A function that some thread is nearly always in, such as usleep, tells nothing.
static bool stands_out(const Sum *sum)
{
    static const double LEAST_CONTRAST = 5;
    return sum->extra + sum->typical >= LEAST_CONTRAST * sum->typical;
}

char *tail_find_correlation(const Slicer *slicer, const Slices *slow, const Slices *typical,
                            const Function *except)
{
    static const double LEAST_PRESENCE = 0.5;
    g_autoptr(GArray) terms = g_array_new(false, false, sizeof(Term));
    g_autoptr(GArray) others = g_array_new(false, false, sizeof(Term));
    g_autoptr(GPtrArray) chain = g_ptr_array_new();
    terms_add(terms, slow, 1 / MAX(slow->ns, 1));
    terms_add(terms, typical, -1 / MAX(typical->ns, 1));
    Descent descent = {slicer, typical, terms, .chain = chain};
    for (Sum next; (next = terms_find_heaviest_if(terms, stands_out)).extra >= LEAST_PRESENCE;) {
        // Threads that spin beside the slow call are held up too.
        if (next.function == except) {
            g_array_set_size(others, 0);
            descent_narrow(&descent, except, others);
            g_array_append_vals(g_array_set_size(terms, 0), others->data, others->len);
            continue;
        }
        descent_narrow(&descent, next.function, others);
        for (Sum inner; (inner = terms_find_heaviest(terms)).extra >= ALIKE * next.extra &&
                        is_as_telling(&descent, inner.function, next.function);)
            descent_narrow(&descent, (next = inner).function, others);
        SliceKey key = VOTE(terms, thread, NULL);
        key.end = VOTE(terms, end.object, NULL).end;
        g_autofree char *thread = wait_graph_name_thread(slicer->graph, key.thread, key.caller);
        return g_strdup_printf("%s %s %s during %.0f%% of their time, against %.0f%% in typical "
                               "calls",
                               thread,
                               !key.end.object               ? "runs"
                               : key.end.kind == WAITED_FILE ? "does file I/O in"
                                                             : "sleeps in",
                               function_title(next.function),
                               100 * MIN(next.extra + next.typical, 1), 100 * next.typical);
    }
    return NULL;
}
