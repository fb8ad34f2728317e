// The table of unfinished calls, which the default view shows too.
#pragma once

#include <stdio.h>

#include "analyzer/analysis.h"

// Prints at most `most` of the selected ones.
void unfinished_write_table(const Analysis *analysis, uint64_t most, FILE *stream);
