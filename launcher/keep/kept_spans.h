// Pairs the configuration's spans as their calls are drained, and tallies each like a call. So the
// history counts all spans, and --keep can choose among them.
#pragma once

#include "common/spans/pairer.h"
#include "launcher/keep/tallies.h"

typedef struct KeptSpans KeptSpans;

// NULL if the configuration has no span. `tallies` must outlive the result.
KeptSpans *kept_spans_new(Tallies *tallies);
// Pairs what is left, and says what stayed unmatched.
void kept_spans_finish(KeptSpans *spans);

// NULL unless the function, which may be NULL, begins or ends a span.
SpanFunction *kept_spans_find_end(KeptSpans *spans, const char *symbol);
void kept_spans_add(KeptSpans *spans, const Tally *end, const KeptThread *thread, CallTimes times,
                    Span values);
// All threads have been drained up to that time.
void kept_spans_advance(KeptSpans *spans, uint64_t drained_ns);
