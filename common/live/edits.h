// Changes to the code of a running process, as both the collector and `record -p` make them.
//
// All threads are halted first. One that stands within bytes that are about to change is moved to
// where the same work goes on, and so is one that a signal handler will return to there. Such a
// place is valid before the change and after it. Nothing else can point into those bytes: the
// planner displaces no call or system call that would return into them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/patch/plan.h"
#include "context.h"

typedef struct {
    uint64_t address; // at run time
    uint64_t size;
    uint8_t after[PATCH_EDIT_MAX_SIZE];
    int32_t moves[PATCH_EDIT_MAX_SIZE]; // how far a thread that stands at each byte is moved
} LiveEdit;

typedef struct {
    uint64_t start;
    uint64_t size;
} LiveRange;

// Tells whether a thread is running the collector, which must not free what that thread is using.
typedef struct {
    LiveRange code;
    LiveRange harmless; // the part of `code` that uses nothing of a recording
    LiveRange waiting;  // and another such part
    LiveRange vdso;     // which the collector calls, as does the program
} LiveCollector;

typedef struct {
    LiveEdit *edits; // to be written in this order; none overlap
    size_t count;
    const LiveEdit **sorted; // the same, by address
    LiveCollector collector;
} LivePlan;

// How far above a stack pointer signal frames are looked for, and on how many stacks.
enum { LIVE_STACK_REACH = 64 << 10, LIVE_MOST_STACKS = 4 };

// A halted process's memory.
typedef struct {
    // Returns up to LIVE_STACK_REACH bytes from `address`, valid until the next call.
    const uint8_t *(*view)(void *context, uint64_t address, size_t *size);
    void (*store)(void *context, uint64_t address, uint64_t word);
    void *context;
} LiveMemory;

typedef struct {
    uint64_t pc;
    uint64_t sp;
    uint64_t link; // 0 on a CPU with no link register
} LiveThread;

// Stored in the uc_link of signal frames that we cause, which stay on the stack when they are dead.
#define LIVE_OWN_FRAME UINT64_C(0x64726f6365726c)

// Fills `sorted`, which has room for all the edits.
void live_plan_sort(LivePlan *plan);

// Finds the next signal frame at or above `*address`, and what it interrupted.
bool live_find_frame(const LiveMemory *memory, uint64_t *address, LiveThread *interrupted);

// Moves the thread's pc, and those in its signal frames, out of the edits' way. Returns whether the
// thread is in the collector, or will return into it from a signal handler.
bool live_clear_way(const LivePlan *plan, const LiveMemory *memory, LiveThread *thread);
