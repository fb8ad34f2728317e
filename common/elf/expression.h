// Evaluates the DWARF expressions of unwind rules.
#pragma once

#include "common/elf/cursor.h"

typedef struct {
    const uint64_t *registers; // by DWARF number
    size_t register_count;
    // Reads 8 bytes of the program's memory, or returns false.
    bool (*read)(void *context, uint64_t address, uint64_t *value);
    void *context;
} ElfMachine;

// `first` is on the stack at the start. Returns false for a damaged or endless expression, an
// operation that unwind rules have no use for, or memory that cannot be read.
bool elf_expression_run(ElfCursor program, const ElfMachine *machine, uint64_t first,
                        uint64_t *result);
