// What `record` prints when the recording is over.
#pragma once

#include "launcher/options.h"

// Runs `analyze` for each source that was recorded, with its tables on stderr.
void report_print(const LaunchOptions *options);
