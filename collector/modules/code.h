// Memory for gates and bodies near a module, and changes to the module's own code.
#pragma once

#include "collector/modules/module.h"
#include "common/patch/plan.h"

// Maps a writable region that no part of the module is more than `reach` from.
// Returns NULL if there is no such room. The pointer is valid until the next one is made.
CodeRegion *code_allocate_region(Module *module, uint64_t reach, size_t code_size,
                                 size_t route_count);
uintptr_t *code_routes(const CodeRegion *region);
// Makes its code executable and read-only. Returns 0 or -errno.
int code_seal_region(const CodeRegion *region);
void code_free_regions(Module *module);

// Whether the bytes that the edit replaces are still those of the file.
bool code_is_pristine(const Module *module, const ElfImage *image, const PatchEdit *edit);
// Makes all the edits, in their order, or none. Returns 0 or -errno.
int code_apply(const Module *module, const ElfImage *image, const PatchEdit *edits, size_t count);
