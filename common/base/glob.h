// Shell-style patterns with *, ? and [a-z]. Unlike fnmatch, this neither allocates nor depends on
// the locale, so the collector can use it.
#pragma once

#include <stdbool.h>

bool glob_matches(const char *pattern, const char *text);
// Whether `text` has a wildcard.
bool glob_is_pattern(const char *text);
