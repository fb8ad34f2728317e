// Writes this process's journals (common/format/journal.h). Each file is made when its first record
// is; a recording with no folder keeps them in memory. Needs the collector's lock.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "collector/runtime/lifecycle.h"
#include "common/format/journal.h"

// The records of the last two stay where they are until the journal is closed or the process forks,
// and can be written to without harm even then.
typedef enum {
    JOURNAL_OF_SAMPLES,
    JOURNAL_OF_BRANCHES,
    JOURNAL_OF_HEAP,
    JOURNAL_OF_EDGES
} JournalId;

void journal_open(JournalId id, uint64_t interval);

// Returns a zeroed record with its size and time, to be filled and then published. Returns NULL if
// the journal is closed or cannot grow.
void *journal_add(JournalId id, size_t size);

static inline void journal_publish(JournalRecord *record, JournalKind kind)
{
    __atomic_store_n(&record->kind, kind, __ATOMIC_RELEASE);
}

// Makes readers skip a record that is about to be written anew.
static inline void journal_withdraw(JournalRecord *record)
{
    __atomic_store_n(&record->kind, JOURNAL_UNUSED, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

// A journal may go on from those of earlier processes (ledger.h). Returns the next of their
// records, or NULL after the last. `*position` starts as 0.
JournalRecord *journal_next_inherited(JournalId id, uint64_t *position);

// Memory in which the journal's writer remembers what it has written. It is zeroed whenever a new
// file begins, as after a fork. Returns NULL if the journal is closed or memory is short.
void *journal_index(JournalId id, size_t size);
void journal_count_lost(JournalId id, uint64_t count);

// Under `record --ring`, no journal may grow for good. Hardware branch samples go to one file after
// another, of which two are kept. The other sources see to it themselves, with these.
bool journal_is_in_ring(JournalId id);
// Whether room is scarce, or later processes will have to read all of the journal.
bool journal_must_stay_small(JournalId id);
bool journal_is_nearly_full(void);
// Raises the header's `dropped_ns`.
void journal_note_dropped(JournalId id, uint64_t time_ns);

// Takes a JournalRecord. Returns false when out of memory.
typedef bool JournalVisitor(const void *record, void *context);
// Visits the records in their order. Returns 0, -ESRCH if the journal is closed, or another -errno.
int journal_read(JournalId id, JournalVisitor *visit, void *context, uint64_t *lost);

// Shares and closes all that are open, and gives a forked child its own.
extern const Component journals_component;
// Makes their files at the start, since an empty journal tells that its source was on.
extern const Component empty_journals_component;
