// An executable or a shared library of the process. One that is unloaded is remembered, so that it
// gets its hooks and their ids back when it is loaded again.
//
// All of modules/ but callers.h runs isolated (runtime/guard.h).
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

#include "collector/system/file.h"
#include "collector/system/table.h"
#include "collector/system/vector.h"
#include "common/elf/fingerprint.h"
#include "common/elf/image.h"
#include "common/patch/plan.h"

// Gates and bodies, and then their routes.
typedef struct {
    uint8_t *start;
    size_t code_size;
    size_t size;
} CodeRegion;

typedef struct {
    uintptr_t start;
    uintptr_t end;
} AddressRange;

// Pages of a module's code that lie in one mapping.
typedef struct {
    AddressRange pages;
    AddressRange mapping;
    int protection;
    uint64_t file_offset; // of the first page
} CodeSegment;

// An edit of the module's code, with what it takes to undo it.
typedef struct {
    PatchEdit edit; // of size 0 once it has been withdrawn (withdrawal.h)
    uint8_t original[PATCH_EDIT_MAX_SIZE];
    struct Hook *hook;
    bool is_entry;
} CodeChange;

typedef struct Module {
    const struct link_map *map; // NULL while it is not loaded
    const void *dynamic;        // its dynamic section
    char *path;                 // absolute, with links resolved, if that can be known
    char *loaded_as;            // the loader's name for it
    FileIdentity identity;
    uint64_t modified_ns;
    char build_id[ELF_BUILD_ID_TEXT_SIZE]; // may be empty
    ElfFingerprint fingerprint;            // only without a build id
    bool lacks_file;                       // it is read from memory
    uintptr_t bias;
    uintptr_t start;
    uintptr_t end;

    uint32_t id;
    uint64_t hash; // of its path and its build: the same in every process
    Table *hooks;  // by ELF address
    VECTOR(CodeRegion) regions;
    VECTOR(CodeSegment) segments;
    VECTOR(CodeChange) changes; // in the order in which they are made
    size_t written_count;       // how many of them are
    bool is_running;            // other threads may be in its code, so changes wait for live.h
    bool awaits_relocation;     // its IFUNCs cannot be resolved yet
    bool is_listed;             // its functions are in the hook list
    uintptr_t listed_start;     // where the hook list has it (listed_addresses.h); or 0
    bool is_seen;               // in the loader's lists, on this pass
    struct Module *next;
} Module;

// The last part of its path.
const char *module_name(const Module *module);

bool module_is_vdso(const struct link_map *map);
bool module_is_same_build(const Module *old, const Module *found);
// Whether it is also the same file, unchanged and under the same path.
bool module_is_same_file(const Module *old, const Module *found);

// Whether the loader's name for a module has had time to change its meaning.
typedef enum { MODULE_JUST_LOADED, MODULE_LOADED_EARLIER } ModuleAge;

// Opens the file that `map` was loaded from, wherever it is now, or else a copy of what is loaded
// (loaded_image.h). Fills in `found` up to `end`. Returns NULL if neither can be had.
ElfImage *module_open(const struct link_map *map, ModuleAge age, Module *found, Problem *problem);
// The same for a module that is known and loaded.
ElfImage *module_reopen(const Module *module);
