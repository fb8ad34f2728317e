// Named spans. Each name gets a hook with no gate, and so is recorded like a function.
#pragma once

#include "include/record.h"

RecordSpan span_begin(const char *name);
void span_end(RecordSpan span);
