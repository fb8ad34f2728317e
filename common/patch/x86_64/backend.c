#include "common/patch/x86_64/arrivals.h"
#include "common/patch/x86_64/disassembler.h"
#include "common/patch/x86_64/neighbours.h"
#include "common/patch/x86_64/recipe.h"
#include "common/patch/x86_64/return_use.h"
#include "common/patch/x86_64/sweep.h"

const PatchBackend patch_backend_x86_64 = {
    .machine = EM_X86_64,
    // Half of what 32 bits reach, since a body also refers to the module's data.
    .reach = UINT64_C(1) << 30,
    .neighbourhood = X86_NEIGHBOURHOOD,
    .recipe_size = sizeof(X86Recipe),
    .entry_rules = {X86_DWARF_RSP, 8, ELF_RETURN_SAVED, -8},
    .measure = x86_measure,
    .survey = x86_survey,
    .plan = x86_plan,
    .emit = x86_emit,
    .return_use = x86_return_use,
    .import_slot = x86_import_slot,
    .release = x86_disassembler_release,
};
