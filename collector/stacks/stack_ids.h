// Gives each distinct stack an id in a journal, so that it is written once however often it is
// seen. Needs the collector's lock.
#pragma once

#include "collector/output/journal.h"
#include "collector/stacks/unwind.h"

// Returns the stack's id, having written it if it is new, or 0 if there is no room. Under a
// ring, new stacks are cut short once there are many, or room is scarce.
uint32_t stack_intern(JournalId journal, const Stack *stack);
