// When recording is on: RECORD_PAUSED, RECORD_SIGNAL, RECORD_DURATION and RECORD_TIMEOUT.
// None of them needs a thread, and only the second and the last take a signal.
#pragma once

// Must be isolated.
void control_start(void);

// Timers are not inherited.
void control_restart_after_fork(void);
