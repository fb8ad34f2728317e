// What exports need of their input and output. Each fails with advice.
#pragma once

#include <stdio.h>

#include "analyzer/analysis.h"

// Fails if the recording has calls, but all of them only in histograms.
bool require_written_calls(const Analysis *analysis, GError **error);
// For an export that is not text.
bool require_no_terminal(FILE *stream, GError **error);
// As require_written_calls, and warns when there are more than a timeline's viewer can open.
bool require_timeline(Analysis *analysis, GError **error);
