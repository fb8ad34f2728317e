// What module_file.c and module_tables.c share.
#pragma once

#include <gelf.h>

#include "common/symbols/module_file.h"

struct ModuleFileInsides {
    int descriptor;
    Elf_Data *dynamic;
    Elf_Data *dynamic_strings;
    GStringChunk *names;
    GArray *functions;
    GPtrArray *imports;
};

// The value of the first dynamic entry with this tag, or 0.
uint64_t module_dynamic_value(const ModuleFile *file, int64_t tag);
// What the file loads at `address`, or NULL unless it holds all of it.
Elf_Data *module_data_at(const ModuleFile *file, uint64_t address, uint64_t size, Elf_Type type);
// NULL unless a terminated string lies at `offset` of `strings`, which may be NULL.
const char *module_string(const Elf_Data *strings, uint64_t offset);
