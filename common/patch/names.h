// The functions whose name says more than their code shows.
#pragma once

#include "common/patch/plan.h"

typedef struct {
    PatchVerdict verdict; // PATCH_TIMED: whatever its code does with the return address is harmless
    const char *reason;
    bool binds_tail_callers; // a function that ends by jumping to it cannot be timed either
} PatchNameRule;

// NULL for an ordinary name.
const PatchNameRule *patch_name_rule(const char *name);
