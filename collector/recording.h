// Starts recording in this process.
#pragma once

#include <stdbool.h>

#include "common/base/problem.h"

// Reads the RECORD_* variables among these NAME=VALUE strings and the configuration that they name,
// joins or begins a recording, and hooks the functions. If it fails, the program has not been
// touched. Must be isolated (trace/guard.h).
bool recording_start(char *const *environment, Problem *problem);
