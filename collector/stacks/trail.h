// Lets a thread take a stack that it has had before, without unwinding and without a guard.
//
// Few of the words that the unwinder reads decide where it goes: the return addresses, and the
// frame pointers that lead to them. These are the *landmarks* of a *trail*. If the thread is at the
// same instruction with the same stack pointer, and finds each landmark in its place, it has the
// same stack. They are checked from the innermost on, so each read is of a frame that is known to
// exist by then.
#pragma once

#include "collector/arch/context.h"
#include "collector/trace/site.h"

enum { TRAIL_MOST_FRAMES = 64, TRAIL_MOST_LANDMARKS = 2 * TRAIL_MOST_FRAMES };

typedef struct {
    uint64_t value;
    uint32_t offset; // from the first stack pointer
    uint32_t site;   // if not 0, `value` is a digest of the traced calls that return through it
} Landmark;

// What the unwinder notes on its way.
typedef struct {
    bool is_lost;  // a step has depended on something else
    bool is_whole; // the unwind data has said that no frame follows
    bool needs_first_frame_pointer;
    uintptr_t first_sp;
    uintptr_t frame_pointer_place; // from which that register was restored; 0 if it never was
    uint32_t count;
    Landmark landmarks[TRAIL_MOST_LANDMARKS];
} Trail;

void trail_begin(Trail *trail, const Context *context);
void trail_note_word(Trail *trail, uintptr_t place, uint64_t value);
// The step has found its frame by the frame pointer, which held `value`.
void trail_note_frame_pointer(Trail *trail, uint64_t value);
void trail_note_site(Trail *trail, const Site *site, uintptr_t position);

// One thread's latest trails, each with its stack. It is one block, for `free`.
typedef struct Trails Trails;

// Does nothing if the trail is of no use. `*trails` begins as NULL. Needs a guard.
void trails_add(Trails **trails, const Trail *trail, const Context *context,
                const uint64_t *addresses, uint32_t depth, uint64_t code_generation);
// Stores the stack of the calling thread's own context, and returns its depth; 0 if it is not
// known.
uint32_t trails_follow(Trails *trails, const Context *context,
                       uint64_t addresses[TRAIL_MOST_FRAMES]);
