#include "analyzer/studies/stack_profile.h"

#include <math.h>

static void add_amount(Amount *sum, Amount amount)
{
    sum->count += amount.count;
    sum->weight += amount.weight;
}

static void weigh(StackProfile *profile, SampledStack *stack, Amount all, Amount in_use)
{
    add_amount(&stack->all, all);
    add_amount(&profile->all, all);
    add_amount(&stack->in_use, in_use);
    add_amount(&profile->in_use, in_use);
    profile->cut += stack->frames.is_cut ? all.weight : 0;
    profile->taken++;
}

static void add_sample(StackProfile *profile, SampledStack *stack, const Event *event)
{
    uint32_t flags = event->object.sample.flags;
    double weight = (double)event->object.sample.cpu_ns / profile->interval;
    weigh(profile, stack, (Amount){weight, weight}, (Amount){0});
    stack->in_kernel += flags & SAMPLE_IN_KERNEL ? weight : 0;
    profile->in_kernel += flags & SAMPLE_IN_KERNEL ? weight : 0;
    stack->in_collector += flags & SAMPLE_IN_COLLECTOR ? weight : 0;
    profile->in_collector += flags & SAMPLE_IN_COLLECTOR ? weight : 0;
    profile->by_tick += flags & SAMPLE_BY_TICK ? weight : 0;
}

static void add_allocation(StackProfile *profile, SampledStack *stack, const Event *event,
                           uint64_t to_ns)
{
    uint64_t freed_ns = event->object.allocation.freed_ns;
    Amount amount = {event->object.allocation.blocks, event->object.allocation.bytes};
    weigh(profile, stack, amount, !freed_ns || freed_ns >= to_ns ? amount : (Amount){0});
}

StackProfile *stack_profile_read(Recording *recording, Source source, const Selection *selection,
                                 GError **error)
{
    g_autoptr(GPtrArray) journals = journals_select(recording, source, selection, error);
    if (!journals)
        return NULL;
    g_autoptr(StackProfile) profile = g_new0(StackProfile, 1);
    profile->source = source;
    profile->stacks = g_ptr_array_new_with_free_func(g_free);
    profile->has_exited = true;
    uint64_t folded_ns = 0;
    bool has_pools = false;
    profile->interval = source == SOURCE_SAMPLES ? recording->kept_sample_period_ns : 0;
    for (size_t i = 0; i < journals->len; i++) {
        const Journal *journal = journals->pdata[i];
        uint64_t end_ns = journal->process->end_ns;
        profile->interval = profile->interval ? profile->interval : journal->header.interval;
        folded_ns = MAX(folded_ns, journal->header.dropped_ns);
        has_pools |= !journal->process->pid;
        profile->has_exited &= end_ns && end_ns < selection->to_ns;
    }

    profile->peak_is_upper_bound = has_pools && !folded_ns;
    GHashTable *known = profile->by_stack = g_hash_table_new(NULL, NULL);
    g_auto(PeakFinder) finder = peak_finder_new();
    g_autoptr(EventCursor) cursor =
        event_cursor_new(recording, source == SOURCE_HEAP ? EVENT_ALLOCATION : EVENT_SAMPLE);
    event_cursor_select(cursor, selection, NULL);
    for (const Event *event; (event = event_cursor_next(cursor));) {
        if (event->kind == EVENT_ALLOCATION && event->object.allocation.is_folded &&
            selection->to_ns <= folded_ns)
            continue;
        SampledStack *stack = g_hash_table_lookup(known, event->stack);
        if (!stack) {
            g_ptr_array_add(profile->stacks, stack = g_new0(SampledStack, 1));
            stack->frames = *event->stack;
            g_hash_table_insert(known, (void *)event->stack, stack);
        }
        if (event->kind == EVENT_SAMPLE) {
            add_sample(profile, stack, event);
        } else {
            add_allocation(profile, stack, event, selection->to_ns);
            peak_finder_add(&finder, event);
        }
    }
    profile->peak = finder.peak;
    return event_cursor_check(cursor, error) ? g_steal_pointer(&profile) : NULL;
}

bool stack_profile_go_to_peak(StackProfile *profile, Recording *recording,
                              const Selection *selection, GError **error)
{
    profile->is_at_peak = true;
    profile->in_use = (Amount){0};
    for (size_t i = 0; i < profile->stacks->len; i++)
        ((SampledStack *)profile->stacks->pdata[i])->in_use = (Amount){0};
    uint64_t peak_ns = profile->peak.time_ns;
    g_autoptr(EventCursor) cursor = event_cursor_new(recording, EVENT_ALLOCATION);
    event_cursor_select(cursor, selection, NULL);
    for (const Event *event; (event = event_cursor_next(cursor)) && event->start_ns <= peak_ns;) {
        SampledStack *stack = g_hash_table_lookup(profile->by_stack, event->stack);
        if (!stack || allocation_release_ns(event) <= peak_ns)
            continue;
        Amount amount = {event->object.allocation.blocks, event->object.allocation.bytes};
        add_amount(&stack->in_use, amount);
        add_amount(&profile->in_use, amount);
    }
    return event_cursor_check(cursor, error);
}

void stack_profile_free(StackProfile *profile)
{
    if (!profile)
        return;
    g_ptr_array_unref(profile->stacks);
    g_clear_pointer(&profile->by_stack, g_hash_table_unref);
    g_free(profile);
}

CallTree *stack_profile_tree(const StackProfile *profile, const Selection *selection,
                             bool with_inlined, bool only_in_use)
{
    bool is_heap = profile->source == SOURCE_HEAP;
    CallTree *tree = call_tree_new(is_heap ? WEIGHT_BYTES : WEIGHT_SAMPLES);
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    for (size_t i = 0; i < profile->stacks->len; i++) {
        const SampledStack *stack = profile->stacks->pdata[i];
        Amount amount = is_heap && only_in_use ? stack->in_use : stack->all;
        if (amount.count == 0)
            continue;
        stack_list_functions(&stack->frames, with_inlined, functions);
        TreeNode *node = tree->root;
        for (size_t j = functions->len; j-- > 0;)
            if (selection_has_function(selection, functions->pdata[j]))
                node = call_tree_descend(tree, node, functions->pdata[j]);
        if (node->function) {
            node->count += llround(amount.count);
            node->self += llround(amount.weight);
        }
    }
    call_tree_finish(tree);
    return tree;
}
