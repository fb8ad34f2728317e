// Finds the objects whose long waits a system call may have ended.
#pragma once

#include "collector/sources/waits/descriptors.h"
#include "collector/sources/waits/recorder.h"

// Records a wake for each. The call has returned, and is no plain read or write.
void wakes_after_call(const Moment *moment, int64_t result);
// Of those who wait on the other end of a descriptor for data, or for room.
WaitRecord wake_of_descriptor(const Descriptor *descriptor, bool for_room);
void wakes_by_descriptor(const Moment *moment, const Descriptor *descriptor, bool for_room);
// Before a descriptor is closed, which also gives up its file locks.
void wakes_by_closing(const Moment *moment, const Descriptor *descriptor);
