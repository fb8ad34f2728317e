// Gives out the heap journal's records, and under a ring keeps it from growing.
//
// A block in use cannot be dropped, and neither can a freed one, or the totals would be wrong. So
// the block that ended first is *folded*: added to the sums of its stack (JournalFolded), after
// which its record is used again. Needs the collector's lock.
#pragma once

#include <stdint.h>

#include "common/format/journal.h"

// As journal_add.
JournalAllocation *folding_take_record(void);
// For a block whose `freed_ns` is set.
void folding_note_freed(JournalAllocation *block);
// When the journal has been closed, or left to the parent.
void folding_forget(void);

// What the block stands for, as the sums of a JournalFolded.
JournalFolded folding_weigh(const JournalAllocation *block);
