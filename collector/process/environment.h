// Passes the recording on to the program's descendants, wherever they change directory to: the
// paths in RECORD_CONF and RECORD_OUT_DIR become absolute, and RECORD_SESSION names the recording.
#pragma once

#include "collector/trace/hook.h"

// What RECORD_CONF is for descendants when recording could not start, so that it is said once.
#define CONFIGURATION_OFF "none"

// Both must be isolated. `environment` is the array that our constructor was given.
void environment_pass_on(char **environment);
void environment_switch_off(char **environment);

// Our constructor runs before libc's, which sets `environ`; this waits for __libc_start_main.
extern const Watcher environment_watcher;
