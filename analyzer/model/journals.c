#include "analyzer/model/journals.h"

#include <math.h>

#include "analyzer/model/event_blocks.h"
#include "analyzer/model/moments.h"
#include "analyzer/model/system_calls.h"
#include "analyzer/read/journal_file.h"
#include "common/cli/command.h"
#include "common/cli/units.h"
#include "common/format/files.h"

enum { BLOCK_BYTES = 16 << 10, RECENT_THREADS = 64 };

static const struct {
    const char *prefix;
    unsigned kinds;
    const char *contents;
    const char *setting;
    const char *unit;
} SOURCES[SOURCE_COUNT] = {
    [SOURCE_SAMPLES] = {FILE_SAMPLES_PREFIX, EVENT_SAMPLE, "stack samples", "RECORD_SAMPLE=999",
                        "sample"},
    [SOURCE_HEAP] = {FILE_HEAP_PREFIX, EVENT_ALLOCATION, "heap profile", "RECORD_HEAP=524288",
                     "heap sample"},
    [SOURCE_BRANCHES] = {FILE_BRANCHES_PREFIX, EVENT_BRANCHES | EVENT_EDGE, "branch records",
                         "RECORD_BRANCHES=any,u or calls", "branch record"},
};

struct Journals {
    Recording *recording;
    GPtrArray *by_source[SOURCE_COUNT]; // of Journal; NULL until they are asked for
    GHashTable *by_process;             // to a GSList of those
    Places *places;
    GHashTable *stacks;
    GHashTable *wait_stacks; // by the GBytes of what decides them
};

typedef struct {
    const Thread *thread;
    uint64_t first_ns, last_ns;
} Activity;

// Goes through a journal's records: once to index them, and then a block at a time.
typedef struct {
    Journal *journal;
    EventBatch *batch;                // NULL while indexing
    size_t count;                     // of the batch's events that are filled in
    Activity *recent[RECENT_THREADS]; // by the low bits of the tid
} Reader;

static const Place *find_place(const Journal *journal, uint64_t address, uint64_t time_ns)
{
    return places_find(journal->owner->places, journal->process, &journal->header, address,
                       time_ns);
}

static bool is_allocator(const Place *place)
{
    static const char *const names[] = {"malloc",        "calloc",  "realloc",  "reallocarray",
                                        "valloc",        "pvalloc", "memalign", "posix_memalign",
                                        "aligned_alloc", NULL};
    const char *name = place->function->name;
    return g_str_has_prefix(name, "_Znwm") || g_str_has_prefix(name, "_Znam") ||
           g_strv_contains(names, g_str_has_prefix(name, "tc_") ? name + strlen("tc_") : name);
}

static const char *add_stack(Journal *journal, const JournalStack *stored)
{
    if (stored->id != journal->stacks->len + 1)
        return "a stack is out of order";
    size_t count = (stored->record.size - sizeof *stored) / sizeof *stored->addresses;
    g_autofree const Place **places = g_new(const Place *, count + 1);
    Stack stack = {stored->flags & STACK_IS_CUT, .places = places};
    for (size_t i = 0; i < MAX(count, 1); i++) {
        const Place *place =
            find_place(journal, count ? stored->addresses[i] : 0, stored->record.time_ns);
        // What one allocator asks another for is its caller's.
        if (stack.depth || i + 1 >= count || journal->source != SOURCE_HEAP || !is_allocator(place))
            places[stack.depth++] = place;
    }
    g_ptr_array_add(journal->stacks, (void *)stack_set_add(journal->owner->stacks, &stack));
    return NULL;
}

static void read_sample(const Reader *reader, const JournalRecord *record, Event *event)
{
    const JournalSample *sample = (const JournalSample *)record;
    event->object.sample.cpu_ns = sample->weight * reader->journal->header.interval;
    event->object.sample.flags = sample->flags;
    if (sample->flags & SAMPLE_IN_KERNEL)
        event->stack = system_call_name_in(reader->journal->owner->stacks, event->stack, sample);
}

// A block stands for the inverse of its chance, which makes every sum an unbiased estimate.
static void read_allocation(const Reader *reader, const JournalRecord *record, Event *event)
{
    const JournalAllocation *block = (const JournalAllocation *)record;
    double blocks = -1 / expm1(-(double)MAX(block->size, 1) / reader->journal->header.interval);
    event->object.allocation.blocks = blocks;
    event->object.allocation.bytes = blocks * block->size;
    event->object.allocation.freed_ns = block->freed_ns;
    event->object.allocation.is_folded = false;
}

static void read_folded(G_GNUC_UNUSED const Reader *reader, const JournalRecord *record,
                        Event *event)
{
    const JournalFolded *sums = (const JournalFolded *)record;
    event->object.allocation.blocks = ldexp(sums->blocks, -FOLDED_FRACTION_BITS);
    event->object.allocation.bytes = sums->bytes;
    event->object.allocation.freed_ns = sums->was_freed != 0;
    event->object.allocation.is_folded = true;
}

static void read_branches(const Reader *reader, const JournalRecord *record, Event *event)
{
    const JournalBranch *stored = ((const JournalBranches *)record)->branches;
    size_t count = (record->size - sizeof(JournalBranches)) / sizeof *stored;
    TakenBranch *taken = g_new(TakenBranch, count);
    g_ptr_array_add(reader->batch->memory, taken);
    for (size_t i = 0; i < count; i++)
        taken[i] = (TakenBranch){find_place(reader->journal, stored[i].from, record->time_ns),
                                 find_place(reader->journal, stored[i].to, record->time_ns),
                                 stored[i].cycles, stored[i].flags};
    event->object.branches.taken = taken;
    event->object.branches.count = count;
}

static void read_edge(const Reader *reader, const JournalRecord *record, Event *event)
{
    const JournalEdge *edge = (const JournalEdge *)record;
    event->object.edge.from = find_place(reader->journal, edge->from, record->time_ns);
    event->object.edge.to = find_place(reader->journal, edge->to, record->time_ns);
    event->object.edge.kind = edge->kind;
    event->object.edge.count = edge->count;
}

// How each kind of record becomes an event.
static const struct {
    EventKind kind;
    size_t tid_at, stack_at; // offsets in the record; 0 if it has none
    void (*read_object)(const Reader *reader, const JournalRecord *record, Event *event);
} RECORDS[] = {
    [JOURNAL_SAMPLE] = {EVENT_SAMPLE, offsetof(JournalSample, tid), offsetof(JournalSample, stack),
                        read_sample},
    [JOURNAL_ALLOCATION] = {EVENT_ALLOCATION, offsetof(JournalAllocation, tid),
                            offsetof(JournalAllocation, stack), read_allocation},
    [JOURNAL_BRANCHES] = {EVENT_BRANCHES, offsetof(JournalBranches, tid), 0, read_branches},
    [JOURNAL_EDGE] = {EVENT_EDGE, 0, 0, read_edge},
    [JOURNAL_FOLDED] = {EVENT_ALLOCATION, 0, offsetof(JournalFolded, stack), read_folded},
};

static uint32_t field_at(const JournalRecord *record, size_t offset)
{
    return *(const uint32_t *)((const char *)record + offset);
}

static Activity *find_activity(Reader *reader, uint32_t tid)
{
    Activity **recent = &reader->recent[tid % RECENT_THREADS];
    if (*recent && (*recent)->thread->tid == tid)
        return *recent;
    Journal *journal = reader->journal;
    Activity *activity = g_hash_table_lookup(journal->threads, GUINT_TO_POINTER(tid));
    if (!activity) {
        activity = g_new(Activity, 1);
        *activity = (Activity){
            recording_find_thread(journal->owner->recording, journal->process, tid), UINT64_MAX, 0};
        g_hash_table_insert(journal->threads, GUINT_TO_POINTER(tid), activity);
    }
    return *recent = activity;
}

static void index_record(Journal *journal, Activity *activity, const JournalRecord *record,
                         uint64_t offset)
{
    GArray *blocks = journal->blocks;
    EventBlock *block = blocks->len ? &g_array_index(blocks, EventBlock, blocks->len - 1) : NULL;
    if (!block || offset + record->size - block->begin > BLOCK_BYTES)
        block = event_blocks_append(blocks, (EventBlock){journal, .begin = offset});
    block->end = offset + record->size;
    event_block_cover(block, record->time_ns, record->time_ns);
    activity->first_ns = MIN(activity->first_ns, record->time_ns);
    activity->last_ns = MAX(activity->last_ns, record->time_ns);
}

static const char *take_record(void *context, const JournalRecord *record, uint64_t offset)
{
    Reader *reader = context;
    Journal *journal = reader->journal;
    if (record->kind == JOURNAL_STACK)
        return reader->batch ? NULL : add_stack(journal, (const JournalStack *)record);
    if (record->kind >= G_N_ELEMENTS(RECORDS) ||
        !(RECORDS[record->kind].kind & SOURCES[journal->source].kinds))
        return NULL;
    size_t tid_at = RECORDS[record->kind].tid_at, stack_at = RECORDS[record->kind].stack_at;
    // A record that is used again may come before its stack, and may be written after indexing.
    bool reuses_records = journal->header.dropped_ns || journal->process->run->folder->is_live;
    if (stack_at && field_at(record, stack_at) - 1 >= journal->stacks->len &&
        (reader->batch || !reuses_records))
        return reuses_records ? NULL : "a sample refers to a stack that is not there";
    if (stack_at && !journal->header.interval)
        return "the journal has no sampling interval";
    const JournalEdge *edge = record->kind == JOURNAL_EDGE ? (const JournalEdge *)record : NULL;
    if (edge && (edge->kind < EDGE_CALL || edge->kind > EDGE_RETURN))
        return "an edge is of no known kind";
    if (record->kind == JOURNAL_SAMPLE && !((const JournalSample *)record)->weight)
        return NULL;

    Activity *activity = find_activity(reader, tid_at ? field_at(record, tid_at)
                                               : edge ? journal->process->pid
                                                      : 0);
    if (!reader->batch) {
        index_record(journal, activity, record, offset);
        return NULL;
    }
    Event *event = &g_array_index(reader->batch->events, Event, reader->count++);
    event->thread = activity->thread;
    event->start_ns = event->end_ns = record->time_ns;
    event->kind = RECORDS[record->kind].kind;
    event->stack = stack_at ? journal->stacks->pdata[field_at(record, stack_at) - 1] : NULL;
    RECORDS[record->kind].read_object(reader, record, event);
    return NULL;
}

const GArray *journal_index(Journal *journal, GError **error)
{
    if (journal->blocks)
        return journal->blocks;
    journal->blocks = g_array_new(false, false, sizeof(EventBlock));
    g_ptr_array_set_size(journal->stacks, 0);
    if (journal_file_read_records(journal->path, sizeof(JournalHeader), UINT64_MAX, take_record,
                                  &(Reader){.journal = journal}, error))
        event_blocks_finish(journal->blocks);
    else
        g_clear_pointer(&journal->blocks, g_array_unref);
    return journal->blocks;
}

bool journal_block_read(const EventBlock *block, EventBatch *batch, GError **error)
{
    Reader reader = {block->journal, .batch = batch};
    g_array_set_size(batch->events, (block->end - block->begin) / sizeof(JournalRecord) + 1);
    bool ok = journal_file_read_records(block->journal->path, block->begin, block->end, take_record,
                                        &reader, error);
    g_array_set_size(batch->events, reader.count);
    return ok;
}

bool journal_narrow(const Journal *journal, const Thread *thread, uint64_t *from_ns,
                    uint64_t *to_ns)
{
    const Activity *activity = g_hash_table_lookup(journal->threads, GUINT_TO_POINTER(thread->tid));
    if (!activity)
        return false;
    *from_ns = MAX(*from_ns, activity->first_ns);
    *to_ns = MIN(*to_ns, activity->last_ns);
    return *from_ns <= *to_ns;
}

static void free_journal(void *data)
{
    Journal *journal = data;
    g_clear_pointer(&journal->blocks, g_array_unref);
    g_ptr_array_unref(journal->stacks);
    g_hash_table_unref(journal->threads);
    g_free(journal->path);
    g_free(journal);
}

static bool open_run(Journals *journals, const Run *run, Source source, GPtrArray *opened,
                     GError **error)
{
    g_autoptr(GHashTable) by_ledger = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < journals->recording->processes->len; i++) {
        Process *process = journals->recording->processes->pdata[i];
        if (process->run == run && process->hook_list)
            g_hash_table_insert(by_ledger, GUINT_TO_POINTER(process->ledger), process);
    }
    g_autoptr(GPtrArray) paths = journal_file_list(run->folder->path, SOURCES[source].prefix);
    for (size_t i = 0; i < paths->len; i++) {
        Journal journal = {.owner = journals, .source = source};
        if (!journal_file_read_header(paths->pdata[i], &journal.header, error))
            return false;
        if (!journal.header.version)
            continue;
        journal.process = g_hash_table_lookup(by_ledger, GUINT_TO_POINTER(journal.header.ledger));
        // In a live recording, a process may have begun since the ledgers were read.
        if (!journal.process && !run->folder->is_live)
            command_message("%s has no " FILE_LEDGER_PREFIX "%u, so that process is left out",
                            run->folder->path, journal.header.ledger);
        if (!journal.process)
            continue;
        journal.path = g_steal_pointer(&paths->pdata[i]);
        journal.stacks = g_ptr_array_new();
        journal.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_ptr_array_add(opened, g_memdup2(&journal, sizeof journal));
    }
    return true;
}

static Journals *journals_of(Recording *recording)
{
    if (!recording->journals) {
        recording->journals = g_new(Journals, 1);
        *recording->journals = (Journals){
            recording,
            .by_process = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_slist_free),
            .places = places_new(recording), .stacks = stack_set_new(),
            .wait_stacks = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                 (GDestroyNotify)g_bytes_unref, NULL)};
    }
    return recording->journals;
}

// Each wait brings its whole stack, and most are repeated. Addresses keep their meaning until
// another module is loaded.
const Stack *journals_find_wait_stack(Recording *recording, const Process *process,
                                      const WaitRecord *wait)
{
    Journals *journals = journals_of(recording);
    const GArray *mappings = process->hook_list ? process->hook_list->mappings : NULL;
    size_t loaded = mappings ? mappings->len : 0;
    while (loaded && g_array_index(mappings, Mapping, loaded - 1).load_ns > wait->start_ns)
        loaded--;
    bool is_cut = wait->flags & WAIT_STACK_IS_CUT;
    uint64_t words[2 + WAIT_MOST_FRAMES];
    words[0] = places_name_generated_code(journals->places, process)
                   ? (uintptr_t)process
                   : (uintptr_t)process->hook_list;
    words[1] = 2 * loaded + is_cut;
    memcpy(words + 2, wait_stack(wait), 8 * (size_t)wait->depth);
    size_t size = 8 * (2 + (size_t)wait->depth);
    g_autoptr(GBytes) key = g_bytes_new_static(words, size);
    const Stack *known = g_hash_table_lookup(journals->wait_stacks, key);
    if (known)
        return known;

    JournalHeader header = {.vdso_start = process->waits.vdso_start,
                            .vdso_end = process->waits.vdso_end};
    const Place *places[WAIT_MOST_FRAMES];
    Stack stack = {is_cut, MAX(wait->depth, 1), places};
    for (size_t i = 0; i < stack.depth; i++)
        places[i] = places_find(journals->places, process, &header,
                                wait->depth ? wait_stack(wait)[i] : 0, wait->start_ns);
    known = stack_set_add(journals->stacks, &stack);
    g_hash_table_insert(journals->wait_stacks, g_bytes_new(words, size), (void *)known);
    return known;
}

const Stack *journals_find_sample_stack(Recording *recording, const Process *process,
                                        const WaitRecord *sample)
{
    const Stack *stack = journals_find_wait_stack(recording, process, sample);
    return sample->peer & SAMPLE_IN_KERNEL
               ? system_call_name_in(journals_of(recording)->stacks, stack,
                                     &(JournalSample){.flags = sample->peer})
               : stack;
}

// Reads the headers of the source's journals, the first time.
static const GPtrArray *open_source(Recording *recording, Source source, GError **error)
{
    Journals *journals = journals_of(recording);
    if (journals->by_source[source])
        return journals->by_source[source];
    g_autoptr(GPtrArray) opened = g_ptr_array_new_with_free_func(free_journal);
    for (size_t i = 0; i < recording->runs->len; i++) {
        const Run *run = recording->runs->pdata[i];
        if (!run->folder->is_one_file && !open_run(journals, run, source, opened, error))
            return NULL;
    }
    for (size_t i = 0; i < opened->len; i++) {
        Journal *journal = opened->pdata[i];
        GSList *others = g_hash_table_lookup(journals->by_process, journal->process);
        g_hash_table_steal(journals->by_process, journal->process);
        g_hash_table_insert(journals->by_process, journal->process,
                            g_slist_prepend(others, journal));
    }
    return journals->by_source[source] = g_steal_pointer(&opened);
}

bool journals_find(Recording *recording, unsigned kinds, const Process *process, GPtrArray *found,
                   GError **error)
{
    g_ptr_array_set_size(found, 0);
    for (Source source = 0; source < SOURCE_COUNT; source++) {
        if (!(SOURCES[source].kinds & kinds))
            continue;
        const GPtrArray *all = open_source(recording, source, error);
        if (!all)
            return false;
        if (!process)
            g_ptr_array_extend(found, (GPtrArray *)all, NULL, NULL);
        for (const GSList *each = g_hash_table_lookup(recording->journals->by_process, process);
             each; each = each->next)
            if (((const Journal *)each->data)->source == source)
                g_ptr_array_add(found, each->data);
    }
    return true;
}

bool journals_exist(const Recording *recording, Source source)
{
    if (source == SOURCE_SAMPLES && recording->kept_sample_period_ns)
        return true;
    for (size_t i = 0; i < recording->runs->len; i++) {
        const Folder *folder = ((const Run *)recording->runs->pdata[i])->folder;
        g_autoptr(GPtrArray) paths = journal_file_list(folder->path, SOURCES[source].prefix);
        if (paths->len && !folder->is_one_file)
            return true;
    }
    return false;
}

static void tell_of_dropped(const Journal *journal)
{
    g_autofree char *moment = moment_show(journal->process->run, journal->header.dropped_ns);
    if (journal->source == SOURCE_HEAP)
        command_message(
            "--ring has summed up old heap blocks by stack: the totals are whole, but the "
            "peak, --from, --to and --tid lack blocks that ended by %s",
            moment);
    else
        command_message("--ring has dropped branch samples from before %s", moment);
}

GPtrArray *journals_select(Recording *recording, Source source, const Selection *selection,
                           GError **error)
{
    if (!journals_exist(recording, source)) {
        command_fail(error, "the recording has no %s; record with %s", SOURCES[source].contents,
                     SOURCES[source].setting);
        return NULL;
    }
    const GPtrArray *all = open_source(recording, source, error);
    if (!all)
        return NULL;
    GPtrArray *selected = g_ptr_array_new();
    uint64_t lost = 0;
    const Journal *most_dropped = NULL;
    for (size_t i = 0; i < all->len; i++) {
        Journal *journal = all->pdata[i];
        if (selection_has_process(selection, journal->process)) {
            g_ptr_array_add(selected, journal);
            lost += journal->header.lost;
            if (journal->header.dropped_ns > (most_dropped ? most_dropped->header.dropped_ns : 0))
                most_dropped = journal;
        }
    }
    g_autofree char *count = units_count(lost);
    if (lost)
        command_message("%s %s%s lost for want of room, and left out", count, SOURCES[source].unit,
                        units_plural(lost));
    if (most_dropped)
        tell_of_dropped(most_dropped);
    return selected;
}

static int compare_tids(const void *left, const void *right)
{
    const Thread *a = *(Thread *const *)left, *b = *(Thread *const *)right;
    return (a->tid > b->tid) - (a->tid < b->tid);
}

GPtrArray *journals_list_threads(const GPtrArray *journals, const Selection *selection,
                                 GError **error)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < journals->len; i++) {
        Journal *journal = journals->pdata[i];
        if (!journal_index(journal, error))
            return NULL;
        GPtrArray *more = g_ptr_array_new();
        GHashTableIter each;
        g_hash_table_iter_init(&each, journal->threads);
        for (void *activity; g_hash_table_iter_next(&each, NULL, &activity);) {
            Thread *thread = (Thread *)((Activity *)activity)->thread;
            if (selection_has_thread(selection, thread) && g_hash_table_add(seen, thread))
                g_ptr_array_add(more, thread);
        }
        g_ptr_array_sort(more, compare_tids);
        g_ptr_array_extend_and_steal(threads, more);
    }
    return g_steal_pointer(&threads);
}

void journals_free(Journals *journals)
{
    for (Source source = 0; source < SOURCE_COUNT; source++)
        g_clear_pointer(&journals->by_source[source], g_ptr_array_unref);
    g_hash_table_unref(journals->by_process);
    g_hash_table_unref(journals->wait_stacks);
    g_hash_table_unref(journals->stacks);
    places_free(journals->places);
    g_free(journals);
}
