// The heap profile: RECORD_HEAP. The allocator's watchers (allocators.h) report here.
//
// Each byte that is asked for is sampled with the same small chance, so a thread only counts down
// to its next sampled byte, and a call that does not hold it returns unwatched.
//
// Allocators call each other: operator new calls malloc, and realloc may jump to it. Only the
// innermost call counts. Every call has its own draw, and a sampled one is dropped if another
// begins before it returns, so an unsampled call need not know what it is part of.
#pragma once

#include "collector/arch/arch.h"

// These need the collector's lock.
void heap_profile_start(void);
void heap_profile_stop(void);

void heap_profile_restart_after_fork(void);

// `result` is where the allocator stores the block's address, or NULL if it returns it.
void heap_profile_enter(ArchRegisters *registers, uint64_t size, const uintptr_t *result);
// Whether the call that was just entered is sampled.
// Does the same if the allocation is not sampled. Else does nothing, and returns false.
bool heap_profile_try_pass(uint64_t size);
bool heap_profile_wants_exit(void);
void heap_profile_exit(ArchRegisters *registers);
// Before the allocator can hand the block out again.
void heap_profile_free(uintptr_t address);
