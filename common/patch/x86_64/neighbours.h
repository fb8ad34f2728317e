// Where code is packed with no padding, a hop can lie in a neighbouring function: a few of its
// first instructions move to the body, and leave room for two jumps.
#pragma once

#include "common/patch/backend.h"

// A stretch of a neighbour, which is displaced as if it were a function's first bytes.
typedef struct {
    PatchFunction code;
    uint32_t landings; // as x86_find_landings gives them
} X86Stretch;

enum { X86_STRETCH_SIZE = 10, X86_NEIGHBOURHOOD = 192 };

// Offers the stretches whose second half a short branch ending at `origin` can reach, until `take`
// accepts one. Needs a survey of the neighbourhood.
bool x86_offer_stretches(const PatchPlanner *planner, const PatchFunction *function,
                         uint64_t origin, bool (*take)(const X86Stretch *, void *), void *context);
