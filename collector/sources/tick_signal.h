// The signal that interrupts a thread for a sample: the one that glibc keeps for changing the user
// of all threads. libc lets no program handle, block or wait for it, so we take none of the
// program's, threads that block every signal are sampled too, and none is left pending for a ppoll
// to trip over. glibc's own use is told apart by its si_code, and passed on.
#pragma once

#include <signal.h>
#include <stdbool.h>

enum { TICK_SIGNAL = 33 };

// `handler` runs with all other signals held back. It stays for good.
bool tick_signal_claim(void (*handler)(const siginfo_t *, const ucontext_t *));

// glibc installs its handler at the first pthread_create, and that one drops our signals. Puts ours
// back in front, and returns whether that was necessary. Needs the collector's lock.
bool tick_signal_reclaim(void);
