// Writes this process's hook list (common/format/hook_list.h). Lines wait in memory until they are
// flushed, so that a process with nothing to record leaves no file. Needs the collector's lock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/runtime/lifecycle.h"
#include "common/elf/fingerprint.h"

// Comes before the line of its module.
void hook_list_add_fingerprint(uint32_t module, ElfFingerprint fingerprint);
void hook_list_add_module(uint32_t id, uintptr_t bias, uintptr_t start, uintptr_t end,
                          const char *build_id, const char *path);
// `reason` may be NULL.
void hook_list_add_function(uint32_t id, uint32_t module, uint64_t address, const char *status,
                            const char *name, const char *reason);
void hook_list_add_parameters(uint32_t id, const char *names);
void hook_list_add_point(uint32_t id);
void hook_list_add_span(uint32_t id, const char *rule);
void hook_list_add_switch(uint32_t id, uint64_t time_ns, const char *state);
void hook_list_add_stripped(uint32_t module);
void hook_list_add_rank(uint32_t rank);
void hook_list_add_excess(uint64_t from_ns, uint64_t to_ns, uint64_t cost_ns);
void hook_list_add_sharer(uint32_t id, const char *relation, uint64_t address, const char *name);
// `number` is -1 if it varies.
void hook_list_add_unprobed_call(uint32_t module, uint64_t address, int number, const char *reason);

// Whether later processes should be able to use the list as it is: the recording is crowded.
bool hook_list_is_shared(void);
// Adds the budget's switch to such a list at once, after the last excess, and leaves the digest
// alone. Returns whether it has.
bool hook_list_share_throttle(uint32_t id, uint64_t time_ns);

// Returns the number of the hook list, or 0 if there is none.
uint32_t hook_list_flush(void);
// The same without flushing. Needs no lock.
uint32_t hook_list_number(void);

// A hash of all lines so far. Processes with the same digest can use one hook list, and in a
// crowded recording (session.h) they do.
uint64_t hook_list_digest(void);

// After its finish, the next line begins a new hook list.
extern const Component hook_list_component;
