// Keeps what hooks cost within a share of the program's CPU time (RECORD_BUDGET), by *throttling*
// the hottest: switching them off for good, and taking their patches out.
//
// There is no thread and no timer. The meter (meter.c) takes a *reading* at about every 16th call
// of a thread, and the thread that completes a *window* of readings has it reviewed. So the faster
// calls come, the sooner they are dealt with, and a process without hot functions pays nothing.
//
// Each process has an account. Its CPU time earns an allowance, and calls spend it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collector/runtime/lifecycle.h"

enum { BUDGET_WINDOW = 256 };

typedef struct {
    uint32_t function;
    uint32_t calls;      // that it stands for: the thread's since its last reading
    uint32_t entry_ns;   // what the collector took to enter this one; 0 if not known
    uint32_t guarded_ns; // the thread's time under guards since its last reading
    uint32_t values_ns;  // likewise, its time for values that took long to record
    uintptr_t position;  // on the stack
    bool is_quick;       // its hook enters by the quick thunk
} BudgetReading;

// Needs the collector's lock.
void budget_review(const BudgetReading window[BUDGET_WINDOW]);

extern const Component budget_component;
