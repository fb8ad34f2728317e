// What holds of the ELF reader and the planners on any input. The seeded tests and the fuzz targets
// share these checks, which abort when one fails.
#pragma once

#include "common/patch/plan.h"

typedef struct {
    size_t asked;
    size_t hooked;
    size_t timed;
} PatchTotals;

// Plans every function that the image names, in two batches, and checks the answers.
PatchTotals check_module_patches(ElfImage *image);
// Reads all that can be read of a file, and patches it if it can be opened.
void check_elf_file(const uint8_t *bytes, size_t size);
// Cuts the bytes into functions and filler, as the bytes themselves direct, and patches those.
PatchTotals check_code_patches(uint16_t machine, const uint8_t *bytes, size_t size);
