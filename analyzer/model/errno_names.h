// Linux gives errors the same numbers on x86-64 and aarch64.
#pragma once

#include <stdint.h>

// "ENOENT", or NULL.
const char *errno_name(uint64_t number);
