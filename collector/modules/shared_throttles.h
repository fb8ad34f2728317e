// In a crowded recording (output/session.h), what the budget throttles in one process is off from
// the start in all later ones. Otherwise each child of a server would pay to learn the same, and
// would need a hook list of its own to say when.
#pragma once

#include <stdbool.h>

#include "collector/runtime/lifecycle.h"
#include "collector/trace/hook.h"

// For a hook that is about to be throttled. Returns whether the recording now says so, with no line
// of this process's own. Needs the collector's lock.
bool shared_throttles_add(const Hook *hook);

extern const Component shared_throttles_component;
