#include "collector/sources/heap/folding.h"

#include <string.h>

#include "collector/output/journal.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/settings.h"
#include "collector/system/vector.h"

// How many blocks that have ended keep their own records, with ample room and without.
enum { MOST_ENDED = 400000, FEWEST_ENDED = 1024 };

static struct {
    bool has_read_inherited;
    VECTOR(JournalAllocation *) ended; // in the order of their ends, from `first_ended` on
    size_t first_ended;
    VECTOR(JournalFolded *) sums; // by twice the stack, plus `was_freed`
} folding;

// 1 / (1 - exp(-size / interval)), with FOLDED_FRACTION_BITS.
static uint64_t blocks_per_sample(uint64_t size)
{
    enum { CERTAIN_AT = 32, POINT = 62, HALVINGS = 16 };
    typedef unsigned __int128 Wide;
    if (size >= CERTAIN_AT * settings.heap_interval)
        return 1 << FOLDED_FRACTION_BITS;
    // The chance for a tiny part of the block, by its series, and then for twice as much each time.
    Wide part = ((Wide)(size ?: 1) << (POINT - HALVINGS)) / settings.heap_interval;
    Wide chance = part - (part * part >> (POINT + 1));
    for (int i = 0; i < HALVINGS; i++)
        chance = 2 * chance - (chance * chance >> POINT);
    return ((Wide)1 << (POINT + FOLDED_FRACTION_BITS)) / chance;
}

JournalFolded folding_weigh(const JournalAllocation *block)
{
    uint64_t blocks = blocks_per_sample(block->size);
    unsigned __int128 bytes = (unsigned __int128)blocks * block->size;
    return (JournalFolded){{.size = sizeof(JournalFolded)},
                           block->stack,
                           .was_freed = block->freed_ns != 0,
                           .blocks = blocks,
                           .bytes =
                               (bytes + (1 << (FOLDED_FRACTION_BITS - 1))) >> FOLDED_FRACTION_BITS};
}

// Returns NULL when out of memory.
static JournalFolded **find_sums(const JournalFolded *like)
{
    size_t index = 2 * (size_t)like->stack + !!like->was_freed;
    while (folding.sums.count <= index)
        if (!vector_add(&folding.sums, NULL))
            return NULL;
    return &folding.sums.items[index];
}

// When a process has ended, so have the blocks that it did not free.
static uint64_t end_of(const JournalAllocation *block)
{
    return block->freed_ns ?: block->record.time_ns;
}

static int compare_ends(const void *left, const void *right)
{
    uint64_t a = end_of(*(JournalAllocation *const *)left);
    uint64_t b = end_of(*(JournalAllocation *const *)right);
    return (a > b) - (a < b);
}

static void read_inherited(void)
{
    folding.has_read_inherited = true;
    uint64_t position = 0;
    for (JournalRecord *record; (record = journal_next_inherited(JOURNAL_OF_HEAP, &position));) {
        JournalFolded **sums =
            record->kind == JOURNAL_FOLDED ? find_sums((JournalFolded *)record) : NULL;
        if (sums)
            *sums = (JournalFolded *)record;
        else if (record->kind == JOURNAL_ALLOCATION)
            folding_note_freed((JournalAllocation *)record);
    }
    if (folding.ended.count)
        qsort(folding.ended.items, folding.ended.count, sizeof(JournalAllocation *), compare_ends);
}

void folding_note_freed(JournalAllocation *block)
{
    if (!journal_is_in_ring(JOURNAL_OF_HEAP))
        return;
    if (folding.first_ended > folding.ended.count / 2) {
        folding.ended.count -= folding.first_ended;
        memcpy(folding.ended.items, folding.ended.items + folding.first_ended,
               folding.ended.count * sizeof(JournalAllocation *));
        folding.first_ended = 0;
    }
    (void)vector_add(&folding.ended, block);
}

// Returns whether its record is free now. The first of a stack's becomes that of the sums.
static bool fold(JournalAllocation *block)
{
    JournalFolded weight = folding_weigh(block), **sums = find_sums(&weight);
    if (!sums)
        return false;
    journal_note_dropped(JOURNAL_OF_HEAP, end_of(block));
    journal_withdraw(&block->record);
    if (*sums) {
        (*sums)->blocks += weight.blocks;
        (*sums)->bytes += weight.bytes;
        return true;
    }
    *sums = memcpy(block, &weight, sizeof weight);
    journal_publish(&(*sums)->record, JOURNAL_FOLDED);
    return false;
}

// Returns NULL if no more than `spared` blocks have ended.
static JournalAllocation *reuse_record(size_t spared)
{
    while (folding.ended.count - folding.first_ended > spared) {
        JournalAllocation *block = folding.ended.items[folding.first_ended++];
        if (fold(block)) {
            *block =
                (JournalAllocation){.record = {.size = sizeof *block, .time_ns = clock_read()}};
            return block;
        }
    }
    return NULL;
}

JournalAllocation *folding_take_record(void)
{
    if (!journal_is_in_ring(JOURNAL_OF_HEAP))
        return journal_add(JOURNAL_OF_HEAP, sizeof(JournalAllocation));
    if (!folding.has_read_inherited)
        read_inherited();
    return reuse_record(journal_must_stay_small(JOURNAL_OF_HEAP) ? FEWEST_ENDED : MOST_ENDED)
               ?: journal_add(JOURNAL_OF_HEAP, sizeof(JournalAllocation)) ?: reuse_record(0);
}

// The vectors are not freed: at a fork, another thread may have been changing them.
void folding_forget(void)
{
    memset(&folding, 0, sizeof folding);
}
