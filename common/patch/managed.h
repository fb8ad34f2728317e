// Code that a managed runtime compiled ahead of time. Such a runtime walks stacks by tables of its
// own, interrupts threads anywhere, and may read its code back, so none of it can be patched.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/elf/image.h"

typedef struct {
    uint64_t start;
    uint64_t end;        // 0 if the module has none
    bool is_among_c;     // C code lies in the range too, and only that is in .eh_frame
    const char *refusal; // for the user
} ManagedCode;

ManagedCode patch_find_managed_code(const ElfImage *image);
