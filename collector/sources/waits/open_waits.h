// The waits and wakes that other threads are still in when the process or the recording ends.
#pragma once

#include "collector/trace/thread.h"

// Writes them to the records of `writer`. Needs the collector's lock.
void open_waits_write(Thread *writer);
