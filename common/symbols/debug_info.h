// A file's DWARF, indexed by address. The index is built from the units themselves, as clang
// writes no .debug_aranges, and a unit's functions are read when it is first asked about.
#pragma once

#include <elfutils/libdw.h>

#include "common/symbols/search.h"

typedef struct DebugInfo DebugInfo;

// Borrows `file`. Fails if its DWARF, or the part that dwz moved elsewhere, cannot be read.
DebugInfo *debug_info_open(ModuleFile *file, SymbolSearch *search, GError **error);
void debug_info_close(DebugInfo *info);
Dwarf *debug_info_dwarf(const DebugInfo *info);

// The unit whose line table covers `address`.
bool debug_info_find_unit(DebugInfo *info, uint64_t address, Dwarf_Die *unit);
// The subprogram whose code holds `address`, whatever is inlined there.
bool debug_info_find_function(DebugInfo *info, uint64_t address, Dwarf_Die *function);

// The path of the file that defines `die`, or NULL. Free with g_free.
char *debug_info_source_file(Dwarf_Die *die);

// An attribute of `die`, or of what it is an instance or the definition of; else NULL, or 0.
const char *debug_info_string(Dwarf_Die *die, unsigned attribute);
uint64_t debug_info_number(Dwarf_Die *die, unsigned attribute);
const char *debug_info_linkage_name(Dwarf_Die *die);
