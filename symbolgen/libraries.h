// Finds libraries as glibc's loader would, by reading files and never by running any, so that it
// also works on programs that are not trusted or are for another CPU.
#pragma once

#include "common/symbols/module_file.h"

typedef struct LibraryFinder LibraryFinder;

// `sysroot` stands for / in all but $ORIGIN and LD_LIBRARY_PATH. It may be NULL.
LibraryFinder *library_finder_new(const char *sysroot);
void library_finder_free(LibraryFinder *finder);

// Opens the library `name`, or returns NULL. `loaders` is the module that needs it, then the one
// that needed that, up to the program, and then NULL. If it is empty, this host's CPU is meant.
ModuleFile *library_finder_open(const LibraryFinder *finder, const char *name,
                                const ModuleFile *const *loaders);
