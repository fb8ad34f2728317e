// The recording's clock: CLOCK_MONOTONIC since its start, read from the cycle counter.
//
// A segment maps the ticks of up to a second to nanoseconds. Whoever finds it expired compares the
// counter with the system's clock and publishes the next, for all processes. So errors do not add
// up, the clock follows NTP's corrections, and no start-up waits for a calibration.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cpu.h"

typedef struct {
    uint64_t ticks;          // at its start
    uint64_t span;           // in ticks; 0 sends every reader to the slow path
    uint64_t ns;             // at its start
    uint64_t scale;          // ns per tick, times 2^32
    uint64_t measured_ns;    // the system's clock at its start; `ns` is never behind it
    uint64_t measured_scale; // `scale` before it was lowered to let the system's clock catch up
} ClockSegment;

enum { CLOCK_SEGMENTS = 64, CLOCK_SCALE_SHIFT = 32 };

typedef struct {
    uint32_t current;
    uint32_t last_claimed;
    ClockSegment segments[CLOCK_SEGMENTS];
} SharedClock;

extern const ClockSegment *clock_segment __attribute__((visibility("hidden")));

// Finds the vDSO and decides whether the counter can be used.
void clock_start(void);
// Sets the clock of a new recording to 0. Returns CLOCK_MONOTONIC at that moment.
uint64_t clock_create(SharedClock *clock);
// `on_deadline` runs, perhaps more than once, when the clock is read at or after `deadline_ns`.
void clock_set_deadline(uint64_t deadline_ns, void (*on_deadline)(void));

uint64_t clock_read_system(int clock_id);

static inline bool clock_try_read(uint64_t *now)
{
    const ClockSegment *segment = __atomic_load_n(&clock_segment, __ATOMIC_CONSUME);
    uint64_t elapsed = arch_ticks() - segment->ticks;
    *now = segment->ns + (elapsed * segment->scale >> CLOCK_SCALE_SHIFT);
    return __builtin_expect(elapsed < segment->span, true);
}

uint64_t clock_read_slowly(void);

static inline uint64_t clock_read(void)
{
    uint64_t now;
    return clock_try_read(&now) ? now : clock_read_slowly();
}
