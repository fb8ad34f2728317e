#include "analyzer/studies/tail_descent.h"

// A function that only the slow calls run is a cause as it is, and so is a call into a runtime.
// Their time is not divided. The chain goes on into callees that have nearly all of it, or else
// most.
static const double NEARLY_ALL = 0.95, MOST = 0.5;
// A function with less of the typical calls' time is one that they hardly run.
static const double RARE = 0.02;
// If no callee has this much of the time, their number is the cause, and none of them.
static const double SCATTERED = 0.15;

void terms_add(GArray *terms, const Slices *slices, double scale)
{
    for (size_t i = 0; i < slices->all->len; i++) {
        Term term = {slices->all->pdata[i], .scale = scale};
        if (term.slice->ns > 0)
            g_array_append_val(terms, term);
    }
}

static void add_to_sum(Sum *sum, const Term *term)
{
    sum->extra += term_ns(term);
    sum->typical -= MIN(term_ns(term), 0);
    sum->faults += term->scale * term->slice->faults;
    sum->segments += term->scale * term->slice->segments;
    sum->samples += term->scale > 0 ? term->slice->samples : 0;
}

Sum terms_sum(const GArray *terms)
{
    Sum sum = {0};
    for (size_t i = 0; i < terms->len; i++)
        add_to_sum(&sum, term_at(terms, i));
    return sum;
}

Sum terms_find_heaviest_if(const GArray *terms, bool (*is_fit)(const Sum *))
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) sums = g_array_new(false, true, sizeof(Sum));
    for (size_t i = 0; i < terms->len; i++) {
        const Term *term = term_at(terms, i);
        for (size_t depth = term->depth; depth < term->slice->functions->len; depth++) {
            void *function = term->slice->functions->pdata[depth];
            size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, function));
            if (!number) {
                number = g_array_set_size(sums, sums->len + 1)->len;
                g_hash_table_insert(numbers, function, GSIZE_TO_POINTER(number));
            }
            Sum *sum = &g_array_index(sums, Sum, number - 1);
            sum->function = function;
            add_to_sum(sum, term);
            sum->depths += MAX(term_ns(term), 0) * (depth - term->depth);
            sum->is_traced |= term->scale > 0 && depth < term->slice->traced;
        }
    }
    double most = 0;
    for (size_t i = 0; i < sums->len; i++) {
        Sum *sum = &g_array_index(sums, Sum, i);
        sum->extra *= sum->is_traced || sum->samples >= LEAST_SAMPLES;
        sum->extra *= !is_fit || is_fit(sum);
        sum->depths /= MAX(sum->extra + sum->typical, DBL_MIN);
        most = MAX(most, sum->extra);
    }
    Sum best = {0};
    for (size_t i = 0; most > 0 && i < sums->len; i++) {
        const Sum *sum = &g_array_index(sums, Sum, i);
        if (sum->extra >= ALIKE * most && (!best.function || sum->depths < best.depths))
            best = *sum;
    }
    return best;
}

Sum terms_find_heaviest(const GArray *terms)
{
    return terms_find_heaviest_if(terms, NULL);
}

static bool has_name(const Sum *sum)
{
    return !function_is_nameless(sum->function);
}

// Samples that are too few to tell of any function leave their time to the studied one.
static bool is_own_time(const Term *term, bool trusts_samples)
{
    return !(trusts_samples ? term->slice->functions->len : term->slice->traced);
}

static bool has_samples_of_own_time(const GArray *terms)
{
    uint64_t samples = 0;
    for (const Term *term = term_at(terms, 0); term < term_at(terms, terms->len); term++)
        samples += term->scale > 0 && !term->slice->traced ? term->slice->samples : 0;
    return samples >= LEAST_SAMPLES;
}

void descent_narrow(Descent *descent, const Function *function, GArray *others)
{
    bool trusts_samples = function || has_samples_of_own_time(descent->terms);
    size_t kept = 0;
    for (size_t i = 0; i < descent->terms->len; i++) {
        Term term = *term_at(descent->terms, i);
        guint index = 0;
        bool stays = function ? g_ptr_array_find(term.slice->functions, function, &index) &&
                                    index >= term.depth
                              : is_own_time(&term, trusts_samples);
        term.depth = stays && function ? index + 1 : 0;
        if (stays)
            g_array_index(descent->terms, Term, kept++) = term;
        else
            g_array_append_val(others, term);
    }
    g_array_set_size(descent->terms, kept);
    descent->sum = terms_sum(descent->terms);
}

static double sum_own_time(const GArray *terms)
{
    bool trusts_samples = has_samples_of_own_time(terms);
    double ns = 0;
    for (const Term *term = term_at(terms, 0); term < term_at(terms, terms->len); term++)
        ns += is_own_time(term, trusts_samples) ? term_ns(term) : 0;
    return ns;
}

bool slices_hardly_run(const Slices *typical, const Function *function)
{
    const double *ns = typical ? g_hash_table_lookup(typical->ns_by_function, function) : NULL;
    return !ns || *ns <= RARE * typical->ns;
}

static bool is_unwinding(const Slice *slice)
{
    for (size_t i = 0; i < slice->functions->len; i++) {
        const char *name = ((const Function *)slice->functions->pdata[i])->name;
        if (g_str_has_prefix(name, "_Unwind_R") || g_str_equal(name, "__cxa_throw"))
            return true;
    }
    return false;
}

bool descent_mostly_unwinds(const Descent *descent)
{
    double ns = 0;
    for (size_t i = 0; i < descent->terms->len; i++)
        ns += is_unwinding(term_at(descent->terms, i)->slice) ? term_ns(term_at(descent->terms, i))
                                                              : 0;
    return ns > MOST * descent->sum.extra;
}

// Lengthens the chain, and leaves the part nearly all its time.
static void look_inside(Descent *descent, GArray *others)
{
    const double all_ns = descent->sum.extra;
    g_autoptr(GArray) copy = NULL, dropped = g_array_new(false, false, sizeof(Term));
    Descent inside = {0};
    for (Sum next; (next = terms_find_heaviest(copy ?: descent->terms)).function &&
                   next.extra > MOST * all_ns;) {
        if (!copy && next.extra < NEARLY_ALL * all_ns)
            inside.terms = copy = g_array_copy(descent->terms);
        descent_narrow(copy ? &inside : descent, next.function, copy ? dropped : others);
        GPtrArray *chain = descent->chain;
        if (!function_is_nameless(next.function) ||
            !descent_is_runtime(descent, chain->pdata[chain->len - 1]))
            g_ptr_array_add(chain, (void *)next.function);
        if (!copy)
            descent->whole = chain->len;
    }
    // An address says nothing to a reader, but what is called from there does.
    if (function_is_nameless(descent->chain->pdata[descent->chain->len - 1])) {
        Sum named = terms_find_heaviest_if(copy ?: descent->terms, has_name);
        if (named.extra >= SCATTERED * all_ns && !descent_is_runtime(descent, named.function))
            descent->landmark = named.function;
    }
}

void descent_run(Descent *descent, GArray *others)
{
    Sum next = terms_find_heaviest(descent->terms);
    descent->sum = descent->traced_sum = terms_sum(descent->terms);
    if (!next.function)
        return;
    if (sum_own_time(descent->terms) > next.extra) {
        descent_narrow(descent, NULL, others);
        descent->traced_sum = descent->sum;
        return;
    }
    if (next.is_traced && next.extra < SCATTERED * descent->sum.extra) {
        descent->largest_of_many = next.function;
        return;
    }
    const double least = DOMINANT * next.extra;
    while (next.function && next.extra >= least) {
        g_ptr_array_add(descent->chain, (void *)next.function);
        descent_narrow(descent, next.function, others);
        if (next.is_traced)
            descent->traced_sum = descent->sum;
        bool is_cause = descent_is_runtime(descent, next.function) ||
                        (!term_at(descent->terms, 0)->slice->key.first.object &&
                         slices_hardly_run(descent->typical, next.function));
        next = terms_find_heaviest(descent->terms);
        // A function without a name is not worth giving up time for.
        if (is_cause || !next.function || descent_is_runtime(descent, next.function) ||
            (function_is_nameless(next.function) && next.extra < ALIKE * descent->sum.extra))
            break;
    }
    descent->whole = descent->chain->len;
    if (descent->sum.extra > 0 && !descent_mostly_unwinds(descent))
        look_inside(descent, others);
}

const Slice *terms_vote(const GArray *terms, size_t offset, bool *is_majority)
{
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const Slice *best = term_at(terms, 0)->slice;
    double best_ns = 0, all_ns = 0;
    for (const Term *term = term_at(terms, 0); term < term_at(terms, terms->len); term++) {
        void *value = G_STRUCT_MEMBER(void *, &term->slice->key, offset);
        double *ns = g_hash_table_lookup(totals, value);
        if (!ns)
            g_hash_table_insert(totals, value, ns = g_new0(double, 1));
        *ns += MAX(term_ns(term), 0);
        all_ns += MAX(term_ns(term), 0);
        if (*ns > best_ns) {
            best = term->slice;
            best_ns = *ns;
        }
    }
    if (is_majority)
        *is_majority = 2 * best_ns >= all_ns;
    return best;
}
