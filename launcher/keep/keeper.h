// The flight recorder: the sink for --keep and --ring (docs/flight-recorder.md).
//
// Every call enters a histogram as it arrives (tallies.h), and every record goes into a buffer
// (chunk.h, store.h). Once a second, and whenever the buffer is full, the histograms go to the
// history (history.h), the slow and the typical calls are chosen (chooser.h), and the records
// around them go to the parts (parts.h). Histograms, and calls over a threshold, may go sooner.
//
// It writes no file for each thread. That could neither lose its oldest records, nor get earlier
// ones later, and their number would grow with the threads.
#pragma once

#include "launcher/command/keep_options.h"
#include "launcher/drain/sink.h"

// `options` must outlive the sink. It makes no file until the first records come.
Sink *keeper_new(const char *folder, const KeepOptions *options);

// Asks the keeper to save the recent past at the end of its next round. Safe in a signal handler,
// and from any thread.
void keeper_request_save(void);
