// What people call the things that threads wait for.
#include <inttypes.h>

#include "analyzer/studies/waits_private.h"

const Function *wait_function(WaitGraph *graph, const Wait *wait)
{
    return wait->stack ? wait_stacks_own_frame(graph->stacks, wait->stack)->function : NULL;
}

const Function *wake_function(WaitGraph *graph, const Wake *wake)
{
    const OwnFrame *own =
        wake && wake->stack ? wait_stacks_own_frame(graph->stacks, wake->stack) : NULL;
    return own && !own->is_foreign ? own->function : NULL;
}

static const char *keep(WaitGraph *graph, char *name)
{
    const char *kept = name ? g_string_chunk_insert_const(graph->names, name) : NULL;
    g_free(name);
    return kept;
}

// Forked processes share their variables' names, and each is slow to find.
static const char *name_variable(WaitGraph *graph, const Wait *wait)
{
    const Mapping *mapping =
        wait->address ? process_find_mapping(wait->thread->process, wait->address, wait->start_ns)
                      : NULL;
    if (!mapping)
        return NULL;
    uint64_t address = wait->address - mapping->bias;
    g_autofree char *key = g_strdup_printf("%p %" PRIx64, (const void *)mapping->module, address);
    void *name;
    if (!g_hash_table_lookup_extended(graph->variables, key, NULL, &name)) {
        SymbolizerModule *symbols = recording_symbols_of(graph->recording, mapping->module);
        name = (void *)keep(graph, symbolizer_name_variable(symbols, address));
        // libstdc++ waits for most atomics in a table of its own.
        if (name && g_str_has_prefix(name, "std::__"))
            name = NULL;
        g_hash_table_insert(graph->variables, g_steal_pointer(&key), name);
    }
    return name;
}

// The function in which, or for which, threads waited longest for the resource.
static const Function *find_main_user(WaitGraph *graph, const Resource *resource, bool of_wakes)
{
    g_autoptr(GHashTable) totals = g_hash_table_new(NULL, NULL);
    const Function *best = NULL;
    uint64_t best_ns = 0;
    for (size_t i = 0; i < resource->waits->len; i++) {
        const Wait *wait = resource->waits->pdata[i];
        const Function *user =
            of_wakes ? wake_function(graph, wait->wake) : wait_function(graph, wait);
        uint64_t ns = GPOINTER_TO_SIZE(g_hash_table_lookup(totals, user)) + wait_duration_ns(wait);
        g_hash_table_insert(totals, (void *)user, GSIZE_TO_POINTER(ns));
        if (user && ns >= best_ns) {
            best = user;
            best_ns = ns;
        }
    }
    return best;
}

static const char *name_by_user(WaitGraph *graph, const Wait *wait, const Function *user)
{
    return keep(graph,
                g_strdup_printf("a %s used by %s", waited_name(wait->kind), function_title(user)));
}

// Only one side names it, so that the many locks of one class, or the two futexes of a condition
// variable, mostly come under one name. That is the side which the waiting function does not show.
static const char *name_futex(WaitGraph *graph, const Wait *wait)
{
    if (wait_stacks_is_parked(graph->stacks, wait->stack))
        return name_by_user(graph, wait,
                            wake_function(graph, wait->wake) ?: wait_function(graph, wait));
    Resource *resource = (Resource *)wait->resource;
    if (!resource->name)
        resource->name = name_variable(graph, wait)
                             ?: name_by_user(graph, wait,
                                             find_main_user(graph, resource, true)
                                                 ?: find_main_user(graph, resource, false));
    return resource->name;
}

static const char *name_without_object(const Wait *wait)
{
    if (wait->kind == WAITED_CPU)
        return wait->is_throttled ? "the CPU quota" : "a CPU";
    if (wait->is_placed)
        return wait->is_for_pages ? "pages from disk" : "something unseen, such as a stop signal";
    return wait->flags & WAIT_TIMED_OUT && wait->kind != WAITED_SLEEP
               ? "a timeout"
               : waited_default_object(wait->kind);
}

const char *wait_object_name(WaitGraph *graph, const Wait *wait)
{
    const Resource *resource = wait->resource;
    if (wait->kind == WAITED_CPU || (!resource && !wait->name))
        return g_string_chunk_insert_const(graph->names, name_without_object(wait));
    WaitObjectType type = resource ? resource->id.type : OBJECT_NONE;
    bool is_futex = type == OBJECT_FUTEX || type == OBJECT_SHARED_FUTEX;
    bool is_disguised =
        wait->kind == WAITED_LOCK && (type == OBJECT_SIGNAL || type == OBJECT_EVENTFD);
    if (is_disguised)
        return name_by_user(graph, wait, wait_function(graph, wait));
    if (is_futex)
        return name_futex(graph, wait);
    const char *name = wait->name ?: wait_object_type_name(type);
    return resource && resource->id.for_room ? keep(graph, g_strconcat("room in ", name, NULL))
                                             : g_string_chunk_insert_const(graph->names, name);
}

// A thread that was given no name has its process's. Its start routine says more.
static const char *find_thread_name(WaitGraph *graph, const Thread *thread)
{
    if (*thread->name && strcmp(thread->name, thread->process->name) != 0)
        return thread->name;
    if (thread->tid == thread->process->pid)
        return "main";
    const ThreadWaits *waits = wait_graph_thread(graph, thread);
    const Function *routine =
        waits && waits->stack ? wait_stacks_outermost(graph->stacks, waits->stack) : NULL;
    // If it starts in a lambda, that may be only one of the functions that the lambda calls.
    const Stack *other =
        routine && waits->waits->len ? thread_wait_at(waits, waits->waits->len / 2)->stack : NULL;
    bool is_partial =
        other && !other->is_cut && wait_stacks_outermost(graph->stacks, other) != routine;
    return routine && !is_partial ? function_title(routine) : NULL;
}

char *wait_graph_name_thread(WaitGraph *graph, const Thread *thread, const Thread *seen_from)
{
    const Process *process = thread->process;
    bool is_foreign = seen_from && seen_from->process != process;
    const char *name = find_thread_name(graph, thread);
    GString *text = g_string_new(NULL);
    if (!is_foreign || thread->tid != process->pid) {
        if (name)
            g_string_printf(text, "thread %s (%u)", name, thread->tid);
        else
            g_string_printf(text, "thread %u", thread->tid);
        g_string_append(text, is_foreign ? " of " : "");
    }
    if (is_foreign && *process->name)
        g_string_append_printf(text, "process %s (%u)", process->name, process->pid);
    else if (is_foreign)
        g_string_append_printf(text, "process %u", process->pid);
    return g_string_free(text, false);
}
