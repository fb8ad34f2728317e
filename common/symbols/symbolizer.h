// Turns the raw addresses of a recording into functions, inlined frames and source lines.
//
//     SymbolizerModule *module = symbolizer_module(symbolizer, path, build_id);
//     const CodeLocation *at = symbolizer_locate(module, return_address - bias - 1);
//
// Files are opened when first needed, and one message says when a module's cannot be found.
// Answers are cached, and live as long as the symbolizer. It is for one thread at a time.
#pragma once

#include "common/symbols/search.h"

typedef struct Symbolizer Symbolizer;
typedef struct SymbolizerModule SymbolizerModule;

typedef struct {
    const char
        *function;    // mangled, or as DWARF has it, or like "Queue::start::lambda"; may be NULL
    const char *file; // NULL if not known
    unsigned line;    // these are 0 if not known
    unsigned column;
    unsigned discriminator;
    unsigned function_line; // where `function` is declared
} SourceFrame;

typedef struct {
    const ElfFunction *symbol; // the one that holds the address, or NULL
    size_t frame_count;        // at least 1
    // Innermost first: each frame is inlined at the file and line of the next. The last one is
    // named as `symbol` is.
    SourceFrame frames[];
} CodeLocation;

// `folders` and `files` are those of --symfs and --debug-file, as for symbol_search_new.
Symbolizer *symbolizer_new(char *const *folders, char *const *files, GError **error);
void symbolizer_free(Symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

// Never NULL, and the same for the same build.
SymbolizerModule *symbolizer_build(Symbolizer *symbolizer, const ModuleBuild *build);
// The same for a build without a fingerprint.
SymbolizerModule *symbolizer_module(Symbolizer *symbolizer, const char *path, const char *build_id);
// The path of a file with that build's code, or NULL.
const char *symbolizer_find_file(SymbolizerModule *module);

// `address` is an ELF virtual address. For a return address, pass one less: that is in the call.
// Never NULL.
const CodeLocation *symbolizer_locate(SymbolizerModule *module, uint64_t address);
// The symbol alone, or NULL. This reads no DWARF.
const ElfFunction *symbolizer_find_symbol(SymbolizerModule *module, uint64_t address);
// The name of the static data at `address`, as variables.h words it, or NULL. It is not cached.
// Free with g_free.
char *symbolizer_name_variable(SymbolizerModule *module, uint64_t address);
