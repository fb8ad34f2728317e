// Whether a function does more with its return address than save it, restore it and return to it.
#pragma once

#include "common/patch/backend.h"

ReturnUse a64_return_use(PatchPlanner *planner, const PatchFunction *function, ReturnUse *tail_use);
uint64_t a64_import_slot(const ElfImage *image, uint64_t address);
