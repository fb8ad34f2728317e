#include "collector/sources/branches/edges.h"

#include <stdlib.h>

#include "collector/output/journal.h"
#include "collector/output/listed_addresses.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/settings.h"
#include "collector/system/random.h"
#include "collector/trace/frames.h"

typedef struct {
    uintptr_t key; // a hash of the rest
    JournalEdge *stored;
} Edge;

static Table *edges = &table_empty;
static bool has_read_inherited;

static void start(void)
{
    if (settings.counts_edges)
        journal_open(JOURNAL_OF_EDGES, 0);
}

static void forget_edges(void)
{
    // The table is kept, as another thread may still be reading it.
    __atomic_store_n(&edges, &table_empty, __ATOMIC_RELEASE);
    has_read_inherited = false;
}

static uintptr_t key_of(EdgeKind kind, uint64_t from, uint64_t to)
{
    return random_mix(random_mix(random_mix(from) + to) + kind);
}

static Edge *remember(JournalEdge *stored)
{
    Edge *edge = malloc(sizeof *edge);
    if (edge) {
        *edge = (Edge){key_of(stored->kind, stored->from, stored->to), stored};
        if (table_add(&edges, offsetof(Edge, key), edge))
            return edge;
    }
    free(edge);
    return NULL;
}

static void read_inherited(void)
{
    has_read_inherited = true;
    uint64_t position = 0;
    for (JournalRecord *record; (record = journal_next_inherited(JOURNAL_OF_EDGES, &position));)
        if (record->kind == JOURNAL_EDGE && record->size == sizeof(JournalEdge))
            remember((JournalEdge *)record);
}

static Edge *add(EdgeKind kind, uint64_t from, uint64_t to)
{
    JournalEdge *stored = journal_add(JOURNAL_OF_EDGES, sizeof *stored);
    if (stored) {
        stored->from = from;
        stored->to = to;
        stored->kind = kind;
        journal_publish(&stored->record, JOURNAL_EDGE);
    }
    Edge *edge = stored ? remember(stored) : NULL;
    if (!edge)
        journal_count_lost(JOURNAL_OF_EDGES, 1);
    return edge;
}

static void count(EdgeKind kind, uintptr_t real_from, uintptr_t real_to)
{
    uint64_t from = listed_address(real_from), to = listed_address(real_to);
    uintptr_t key = key_of(kind, from, to);
    Edge *edge = table_find(&edges, offsetof(Edge, key), key);
    if (!edge) {
        Guard guard = guard_enter_locked();
        if (!has_read_inherited)
            read_inherited();
        edge = table_find(&edges, offsetof(Edge, key), key) ?: add(kind, from, to);
        guard_leave(guard);
    }
    if (edge)
        __atomic_add_fetch(&edge->stored->count, 1, __ATOMIC_RELAXED);
}

// The function that will return through `site`: its own, or the last that was tail-called.
static const Hook *running_hook(const Site *site, const ArchRegisters *registers)
{
    Slot *slot = frames_find_slot(arch_stack_position(registers));
    Call **link = slot && slot->frame.key != site->key ? frames_match(slot, site, NULL) : NULL;
    return hook_get(link ? (*link)->frame.stored.function : site->function);
}

static void count_call(const Hook *hook, const ArchRegisters *registers)
{
    uintptr_t return_address = arch_return_address(registers);
    const Site *site = site_of_stub(return_address);
    if (site)
        count(EDGE_TAIL_CALL, running_hook(site, registers)->entry, hook->entry);
    else
        count(EDGE_CALL, return_address - 1, hook->entry);
}

static void count_return(const Site *site, const ArchRegisters *registers)
{
    // A forked child returns from fork, and must not count in its parent's journal.
    thread_find();
    const Hook *hook = running_hook(site, registers);
    if (hook_is_on(hook) && hooks_are_recording && !site_outer(site))
        count(EDGE_RETURN, hook->entry, site->return_address - 1);
}

static void subscribe(void)
{
    static const Listener listener = {.on_recorded_call = count_call, .on_return = count_return};
    if (settings.counts_edges)
        hooks_listen_to_all(&listener);
}

const Component edges_component = {
    .prepare = subscribe, .start = start, .stop = forget_edges, .after_fork = forget_edges};
