// A small ELF module built in memory, and its patches, for testing the planners on chosen bytes.
#pragma once

#include <glib.h>

#include "common/patch/plan.h"

enum { TOY_CODE = 0x1000, TOY_BODY = 0x2000, TOY_GATE = 0x3000 };

typedef struct {
    uint16_t machine;
    bool enforces_bti;
    uint64_t bss_size;

    GByteArray *code;
    GArray *functions;
    GByteArray *file;
    ElfImage *image;
    PatchPlanner *planner;
} ToyModule;

ToyModule *toy_new(uint16_t machine);
void toy_free(ToyModule *toy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ToyModule, toy_free)

// In `hex`, spaces part bytes from each other, or 32-bit words.
// Appends bytes that belong to no function.
void toy_append(ToyModule *toy, const char *hex);
void toy_append_repeated(ToyModule *toy, const char *hex, size_t times);
// Appends a function. `cfi` is its frame's program, or NULL if it has no frame.
void toy_function(ToyModule *toy, const char *name, const char *hex, const char *cfi);
// Declares one over bytes that are there already. Frames are listed in the order of these calls.
void toy_declare(ToyModule *toy, const char *name, size_t offset, size_t size, const char *cfi);

// Each of these ends the building.
PatchPlanner *toy_planner(ToyModule *toy);
// Plans one function, in a batch of its own.
PatchPlan toy_plan(ToyModule *toy, const char *name);
// The body's bytes, and then each edit as "| address: bytes"; or "refused: reason".
char *toy_describe(ToyModule *toy, const char *name, uint64_t gate, uint64_t body);

#define assert_patch_at(toy, name, gate, body, expected)                                           \
    do {                                                                                           \
        g_autofree char *patch = toy_describe(toy, name, gate, body);                              \
        g_assert_cmpstr(patch, ==, expected);                                                      \
    } while (0)
#define assert_patch(toy, name, expected) assert_patch_at(toy, name, TOY_GATE, TOY_BODY, expected)
