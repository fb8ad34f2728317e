// The signals that may pause and resume a recording, as people write them.
#pragma once

#include <stdbool.h>

// "USR1", "sigusr2", "RTMIN+3", "10". Refuses those that cannot be caught.
bool signal_name_parse(const char *text, int *number);
