// The filler between functions, which never runs and so can hold jumps.
#pragma once

#include "common/patch/backend.h"

// Where the filler that follows a function's end stops; `end` itself if there is none.
uint64_t x86_padding_end(const PatchPlanner *planner, uint64_t end);
// Claims room for a jump that a short branch ending at `origin` can reach. Returns 0 if none is
// left.
uint64_t x86_padding_claim_hop(const PatchPlanner *planner, const PatchFunction *function,
                               uint64_t origin, PatchDraft *draft);
