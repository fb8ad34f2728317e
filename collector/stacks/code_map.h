// Where the process's code lies, and its unwind data, for readers that can take no lock.
//
// The unwind data is read from our own mapping of each module's file, or our copy of the module,
// so a dlclose in another thread cannot take it away, and the loader is never asked.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/system/table.h"
#include "collector/system/vector.h"
#include "common/elf/frames.h"
#include "common/elf/image.h"

typedef enum {
    CODE_OF_MODULE,
    CODE_OF_PATCHES, // the gates and bodies of a module
    CODE_OF_COLLECTOR,
} CodeKind;

typedef struct {
    uintptr_t start;
    uintptr_t end;
    uintptr_t bias;
    CodeKind kind;
    Table *const
        *hooks; // where its module keeps them, which tells modules apart; NULL for the vDSO
    ElfImage *image;
    ElfFrames *frames;
} CodeRange;

typedef struct CodeMap {
    uint64_t generation; // counts from 1
    struct CodeMap *older;
    VECTOR(CodeRange) ranges; // sorted
} CodeMap;

// That of the published map, for those who hold none.
extern uint64_t code_map_generation __attribute__((visibility("hidden")));

// These two must be isolated. A new map has only the vDSO, and is NULL when out of memory. The
// caller adds ranges in any order. The map owns their images and frames, which it may share with
// `older`, the map that it is to replace.
CodeMap *code_map_begin(void);
void code_map_publish(CodeMap *map);

// The map stays as it is until it is released. NULL until one is published.
const CodeMap *code_map_hold(void);
void code_map_release(void);
void code_map_restart_after_fork(void);

// NULL if the address is in none.
const CodeRange *code_map_find(const CodeMap *map, uintptr_t address);
