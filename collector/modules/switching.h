// Adds, switches and unpatches hooks while the others go on recording.
//
// Each switch is noted in the hook list with its time, so that a reader knows which counts cover
// only a part of the recording. There must be a recording, and all of this runs isolated.
#pragma once

#include "collector/system/vector.h"
#include "collector/trace/hook.h"
#include "common/base/problem.h"

typedef VECTOR(Hook *) Hooks;

// Adds to `found` the patched hooks whose calls are, or were, recorded under a name that matches.
// Returns false when out of memory.
bool switching_find(const char *glob, Hooks *found);

// Switches the hooks on or off, and halts no thread.
void switching_set(const Hooks *hooks, bool are_on);
// The same for one, whose line waits for the next flush of the hook list.
void switching_set_one(Hook *hook, bool is_on);
// Switches one off for the budget, likewise. It needs only the collector's lock.
void switching_throttle(Hook *hook);
// The same where another process has told readers (shared_throttles.h).
void switching_throttle_quietly(Hook *hook);

// These two halt the other threads once, and need the loader's lock.

// Switches the hooks off, and restores the code of those that no listener watches. If that fails,
// they stay patched and off.
bool switching_remove(const Hooks *hooks, Problem *problem);
// Hooks what a further configuration names, in the modules that are loaded and those to come, and
// switches it on. Takes the configuration. If it fails, no more is recorded than before.
bool switching_add(Config *config, Problem *problem);
