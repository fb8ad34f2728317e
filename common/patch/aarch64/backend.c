#include "common/patch/aarch64/instruction.h"
#include "common/patch/aarch64/recipe.h"
#include "common/patch/aarch64/return_use.h"

const PatchBackend patch_backend_aarch64 = {
    .machine = EM_AARCH64,
    .reach = A64_REACH,
    .recipe_size = sizeof(A64Recipe),
    .entry_rules = {A64_SP, 0, ELF_RETURN_IN_PLACE, 0},
    .measure = a64_measure,
    .survey = a64_survey,
    .plan = a64_plan,
    .emit = a64_emit,
    .return_use = a64_return_use,
    .import_slot = a64_import_slot,
};
