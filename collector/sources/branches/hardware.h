// The CPU's records of its last branches, x86's LBR or Arm's BRBE, sampled by cycles. The kernel
// writes them to a ring for each thread, and tickers.h has that emptied. Needs the collector's
// lock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Tells the user why not, if this machine cannot do it.
bool hardware_branches_start(void);

// Returns the thread's ring, or NULL.
void *hardware_branches_open(uint32_t tid);
void hardware_branches_drain(void *ring);
// Drains it first.
void hardware_branches_close(void *ring);
