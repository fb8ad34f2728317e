#include "analyzer/exports/thread_states.h"

static void free_shown(void *data)
{
    ShownWaits *shown = data;
    g_ptr_array_unref(shown->waits);
    g_ptr_array_unref(shown->ended);
    g_free(shown);
}

static ShownWaits *add_thread(ThreadStates *states, const Thread *thread)
{
    ShownWaits *shown = g_hash_table_lookup(states->by_thread, thread);
    if (!shown) {
        shown = g_new(ShownWaits, 1);
        *shown = (ShownWaits){g_ptr_array_new(), g_ptr_array_new()};
        g_hash_table_insert(states->by_thread, (void *)thread, shown);
        g_ptr_array_add(states->threads, (void *)thread);
    }
    return shown;
}

ThreadStates *thread_states_read(Analysis *analysis, GError **error)
{
    const Selection *selection = analysis->selection;
    WaitGraph *graph = analysis_waits(analysis, error);
    if (!graph)
        return NULL;
    ThreadStates *states = g_new(ThreadStates, 1);
    *states = (ThreadStates){graph, g_ptr_array_new(),
                             g_hash_table_new_full(NULL, NULL, NULL, free_shown)};
    for (size_t i = 0; !selection->condition && i < graph->threads->len; i++) {
        const ThreadWaits *thread = graph->threads->pdata[i];
        if (!selection_has_thread(selection, thread->thread))
            continue;
        for (size_t j = 0; j < thread->waits->len; j++) {
            Wait *wait = thread_wait_at(thread, j);
            if (!selection_has_time(selection, wait->start_ns, wait->end_ns))
                continue;
            g_ptr_array_add(add_thread(states, wait->thread)->waits, wait);
            if (wait->wake && selection_has_thread(selection, wait->wake->thread))
                g_ptr_array_add(add_thread(states, wait->wake->thread)->ended, wait);
        }
    }
    return states;
}

void thread_states_free(ThreadStates *states)
{
    g_ptr_array_unref(states->threads);
    g_hash_table_unref(states->by_thread);
    g_free(states);
}

const ShownWaits *thread_states_of(const ThreadStates *states, const Thread *thread)
{
    return g_hash_table_lookup(states->by_thread, thread);
}

char *thread_states_label(const ThreadStates *states, const Wait *wait)
{
    if (wait->kind == WAITED_CPU)
        return g_strdup(wait->is_throttled ? "throttled" : "runnable");
    if (wait->kind == WAITED_SLEEP)
        return g_strdup("sleep");
    const char *kind = waited_name(wait->kind), *object = wait_object_name(states->graph, wait);
    // "a lock used by f" has its kind already.
    bool has_kind = g_str_has_prefix(object, "a ") && g_str_has_prefix(object + 2, kind);
    return has_kind ? g_strdup(object) : g_strconcat(kind, ": ", object, NULL);
}

char *thread_states_describe_waker(const ThreadStates *states, const Wait *wait)
{
    if (!wait->wake)
        return NULL;
    g_autofree char *thread =
        wait_graph_name_thread(states->graph, wait->wake->thread, wait->thread);
    const Function *function = wake_function(states->graph, wait->wake);
    return g_strconcat(thread, function ? " in " : "", function ? function_title(function) : "",
                       NULL);
}
