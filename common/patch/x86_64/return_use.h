// Whether a function touches its return address. The CFI says where that is at each instruction, so
// a byte search for that one operand finds it without decoding the function.
#pragma once

#include "common/patch/backend.h"

ReturnUse x86_return_use(PatchPlanner *planner, const PatchFunction *function, ReturnUse *tail_use);
uint64_t x86_import_slot(const ElfImage *image, uint64_t address);

// As DWARF numbers them.
enum { X86_DWARF_RBP = 6, X86_DWARF_RSP = 7 };
