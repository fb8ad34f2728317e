// Measures what the collector adds to a call, so that `analyze` can say when a time is mostly ours.
#pragma once

// Traces an empty function into scratch memory, and notes the costs in the session's header.
// Must be isolated, and come before any function is hooked.
void calibration_run(void);
