#include "collector/recording/profiles.h"

#include <string.h>

#include "collector/output/journal.h"
#include "collector/recording/frame_names.h"
#include "collector/recording/recording.h"
#include "collector/runtime/settings.h"
#include "collector/sources/heap/folding.h"
#include "collector/system/random.h"
#include "collector/system/table.h"
#include "collector/system/vector.h"

enum { SOURCE_COUNT = RECORD_SOURCE_BRANCHES + 1 };

typedef struct {
    uintptr_t hash;
    RecordStack sums; // its counts of the heap have FOLDED_FRACTION_BITS, and it has no frames
    uint64_t addresses[];
} Entry;

typedef struct {
    int result;
    Table *entries;
    uint64_t lost;
    VECTOR(Entry *) by_id; // while a journal is being read
} Summary;

static Summary kept[SOURCE_COUNT] = {[0 ... SOURCE_COUNT - 1] = {-ESRCH, &table_empty, 0, {0}}};

static Entry *obtain(Summary *summary, const uint64_t *addresses, size_t depth)
{
    uintptr_t hash = depth;
    for (size_t i = 0; i < depth; i++)
        hash = random_mix(hash + addresses[i]);
    Entry *entry = table_find(&summary->entries, offsetof(Entry, hash), hash);
    if (entry)
        return entry;
    entry = malloc(sizeof *entry + depth * sizeof *addresses);
    if (entry) {
        *entry = (Entry){hash, {.depth = depth}};
        memcpy(entry->addresses, addresses, depth * sizeof *addresses);
        if (table_add(&summary->entries, offsetof(Entry, hash), entry))
            return entry;
    }
    free(entry);
    return NULL;
}

static RecordStack *sums_of(const Summary *summary, uint32_t id)
{
    return id - 1 < summary->by_id.count ? &summary->by_id.items[id - 1]->sums : NULL;
}

static bool add_stack(const void *block, void *context)
{
    const JournalStack *stack = block;
    Summary *summary = context;
    if (stack->record.kind != JOURNAL_STACK)
        return true;
    size_t depth = (stack->record.size - sizeof *stack) / sizeof *stack->addresses;
    Entry *entry = obtain(summary, stack->addresses, depth);
    return entry && vector_add(&summary->by_id, entry);
}

static bool add_sample(Summary *summary, const JournalSample *sample)
{
    RecordStack *sums = sums_of(summary, sample->stack);
    if (sums) {
        sums->count++;
        sums->cpu_ns += sample->weight * settings.sample_period_ns;
    }
    return true;
}

static bool add_blocks(Summary *summary, JournalFolded weight)
{
    RecordStack *sums = sums_of(summary, weight.stack);
    if (!sums)
        return true;
    sums->count += weight.blocks;
    sums->bytes += weight.bytes;
    if (!weight.was_freed) {
        sums->in_use_count += weight.blocks;
        sums->in_use_bytes += weight.bytes;
    }
    return true;
}

static bool add_branch(Summary *summary, uint64_t from, uint64_t to, uint64_t count, bool is_missed)
{
    Entry *entry = obtain(summary, (uint64_t[]){to, from}, 2);
    if (entry) {
        entry->sums.count += count;
        entry->sums.mispredicted_count += is_missed;
    }
    return entry;
}

static bool add_branches(Summary *summary, const JournalBranches *sample)
{
    const JournalBranch *end = (const JournalBranch *)((const char *)sample + sample->record.size);
    for (const JournalBranch *branch = sample->branches; branch < end; branch++)
        if (!add_branch(summary, branch->from, branch->to, 1, branch->flags & BRANCH_MISPREDICTED))
            return false;
    return true;
}

static bool add_record(const void *block, void *summary)
{
    const JournalRecord *record = block;
    const JournalEdge *edge = (const JournalEdge *)record;
    switch (record->kind) {
    case JOURNAL_SAMPLE:
        return add_sample(summary, (const JournalSample *)record);
    case JOURNAL_ALLOCATION:
        return add_blocks(summary, folding_weigh((const JournalAllocation *)record));
    case JOURNAL_FOLDED:
        return add_blocks(summary, *(const JournalFolded *)record);
    case JOURNAL_BRANCHES:
        return add_branches(summary, (const JournalBranches *)record);
    case JOURNAL_EDGE:
        return add_branch(summary, edge->from, edge->to, edge->count, false);
    default:
        return true;
    }
}

static uint64_t rounded(uint64_t count)
{
    return (count + (1 << (FOLDED_FRACTION_BITS - 1))) >> FOLDED_FRACTION_BITS;
}

static Summary summarise(RecordSource source)
{
    JournalId id = source == RECORD_SOURCE_SAMPLES ? JOURNAL_OF_SAMPLES
                   : source == RECORD_SOURCE_HEAP  ? JOURNAL_OF_HEAP
                   : settings.counts_edges         ? JOURNAL_OF_EDGES
                                                   : JOURNAL_OF_BRANCHES;
    Summary summary = {.entries = &table_empty};
    summary.result = journal_read(id, add_stack, &summary, &summary.lost)
                         ?: journal_read(id, add_record, &summary, &summary.lost);
    free(summary.by_id.items);
    size_t position = 0;
    for (Entry *entry;
         source == RECORD_SOURCE_HEAP && (entry = table_next(summary.entries, &position));) {
        entry->sums.count = rounded(entry->sums.count);
        entry->sums.in_use_count = rounded(entry->sums.in_use_count);
    }
    return summary;
}

static void clear(Summary *summary)
{
    size_t position = 0;
    for (Entry *entry; (entry = table_next(summary->entries, &position));)
        free(entry);
    table_clear(&summary->entries);
    summary->result = -ESRCH;
}

static int compare_stacks(const void *left_item, const void *right_item)
{
    const RecordStack *const *left = left_item, *const *right = right_item;
    uint64_t left_weight = (*left)->cpu_ns ?: (*left)->bytes ?: (*left)->count;
    uint64_t right_weight = (*right)->cpu_ns ?: (*right)->bytes ?: (*right)->count;
    return (left_weight < right_weight) - (left_weight > right_weight);
}

// One block: the head, pointers to the stacks, the stacks, their frames, and the names.
static int pack(const Summary *summary, const FrameNames *names, size_t frame_count,
                RecordProfile **profile)
{
    size_t most = summary->entries->count;
    RecordProfile *head = *profile =
        malloc(sizeof *head + most * (sizeof(RecordStack *) + sizeof(RecordStack)) +
               frame_count * sizeof(RecordFrame) + names->text.count);
    if (!head)
        return -ENOMEM;
    const RecordStack **pointers = (const RecordStack **)(head + 1);
    RecordStack *stack = (RecordStack *)(pointers + most);
    RecordFrame *frame = (RecordFrame *)(stack + most);
    const char *text = memcpy(frame + frame_count, names->text.items, names->text.count);
    *head = (RecordProfile){0, pointers, summary->lost};
    size_t position = 0;
    for (const Entry *entry; (entry = table_next(summary->entries, &position));) {
        if (!entry->sums.count)
            continue;
        *stack = entry->sums;
        stack->frames = frame;
        for (size_t i = 0; i < stack->depth; i++)
            *frame++ = frame_names_describe(names, entry->addresses[i], text);
        pointers[head->count++] = stack++;
    }
    qsort(pointers, head->count, sizeof(const RecordStack *), compare_stacks);
    return 0;
}

static int present(const Summary *summary, RecordProfile **profile)
{
    if (summary->result < 0)
        return summary->result;
    FrameNames names = {0};
    bool is_whole = true;
    size_t position = 0, frame_count = 0;
    for (const Entry *entry; (entry = table_next(summary->entries, &position));)
        for (size_t i = 0; i < entry->sums.depth; i++, frame_count++)
            is_whole &= frame_names_ask(&names, entry->addresses[i]);
    int result = is_whole && frame_names_find(&names) ? pack(summary, &names, frame_count, profile)
                                                      : -ENOMEM;
    frame_names_clear(&names);
    return result;
}

int profiles_read(RecordSource source, RecordProfile **profile)
{
    if ((unsigned)source >= SOURCE_COUNT)
        return -EINVAL;
    if (recording_state != RECORDING_ON)
        return present(&kept[source], profile);
    Summary summary = summarise(source);
    int result = present(&summary, profile);
    clear(&summary);
    return result;
}

void profiles_keep(void)
{
    profiles_forget();
    for (int source = 0; source < SOURCE_COUNT; source++)
        kept[source] = summarise(source);
}

void profiles_forget(void)
{
    for (int source = 0; source < SOURCE_COUNT; source++)
        clear(&kept[source]);
}
