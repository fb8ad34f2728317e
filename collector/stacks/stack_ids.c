#include "collector/stacks/stack_ids.h"

#include <string.h>

enum { KNOWN_STACKS = 1 << 15, MOST_PROBES = 16 };
// Recursion can make ever new stacks, but only so many innermost frames.
enum { MOST_WHOLE_IN_RING = KNOWN_STACKS / 2, SHORT_DEPTH = 3 };

// A stack that has lost its place to another is written again.
typedef struct {
    uint64_t hash;
    uint32_t id;
} KnownStack;

typedef struct {
    bool has_read_inherited;
    uint32_t last_id;
    KnownStack known[KNOWN_STACKS];
} StackIndex;

static uint64_t hash_of(const uint64_t *addresses, size_t depth, bool is_cut)
{
    uint64_t hash = 1 + is_cut;
    for (size_t i = 0; i < depth; i++) {
        hash *= 0x9e3779b97f4a7c15;
        hash = (hash ^ hash >> 32) + addresses[i];
    }
    hash *= 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

// The stack's entry, or else the one that it is to take.
static KnownStack *find(StackIndex *index, uint64_t hash)
{
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        KnownStack *known = &index->known[(hash + probe) % KNOWN_STACKS];
        if (!known->id || known->hash == hash)
            return known;
    }
    return &index->known[hash % KNOWN_STACKS];
}

static void read_inherited(JournalId journal, StackIndex *index)
{
    index->has_read_inherited = true;
    uint64_t position = 0;
    for (const JournalRecord *record; (record = journal_next_inherited(journal, &position));) {
        const JournalStack *stored = (const JournalStack *)record;
        if (record->kind != JOURNAL_STACK || record->size < sizeof *stored)
            continue;
        size_t depth = (record->size - sizeof *stored) / sizeof *stored->addresses;
        uint64_t hash = hash_of(stored->addresses, depth, stored->flags & STACK_IS_CUT);
        *find(index, hash) = (KnownStack){hash, ++index->last_id};
    }
}

static uint32_t intern(JournalId journal, StackIndex *index, const uint64_t *addresses,
                       size_t depth, bool is_cut)
{
    uint64_t hash = hash_of(addresses, depth, is_cut);
    KnownStack *known = find(index, hash);
    if (known->id && known->hash == hash)
        return known->id;
    if (depth > SHORT_DEPTH && journal_is_in_ring(journal) &&
        (index->last_id >= MOST_WHOLE_IN_RING || journal_is_nearly_full()))
        return intern(journal, index, addresses, SHORT_DEPTH, true);

    JournalStack *stored = journal_add(journal, sizeof *stored + depth * sizeof *addresses);
    if (!stored)
        return 0;
    stored->id = ++index->last_id;
    stored->flags = is_cut ? STACK_IS_CUT : 0;
    memcpy(stored->addresses, addresses, depth * sizeof *addresses);
    journal_publish(&stored->record, JOURNAL_STACK);
    *known = (KnownStack){hash, stored->id};
    return stored->id;
}

uint32_t stack_intern(JournalId journal, const Stack *stack)
{
    StackIndex *index = journal_index(journal, sizeof *index);
    if (!index)
        return 0;
    if (!index->has_read_inherited)
        read_inherited(journal, index);
    return intern(journal, index, stack->addresses, stack->depth, stack->is_cut);
}
