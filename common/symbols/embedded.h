// The small symbol file that Fedora and its enterprise relatives keep inside each stripped module:
// an ELF file with a symbol table, packed with xz, in the section .gnu_debugdata.
#pragma once

#include "common/symbols/module_file.h"

// NULL if `module` has none, or with a message if it is damaged or unpacks to more than 1 GiB.
ModuleFile *embedded_symbols_open(const ModuleFile *module);
