// Finds the names that someone may have meant, for "did you mean" hints.
#pragma once

#include <glib.h>

typedef struct Nearest Nearest;

Nearest *nearest_new(const char *wanted);
void nearest_free(Nearest *nearest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nearest, nearest_free)

// A name is near if some part of it is within a few typing errors of the wanted text, in any
// letter case. The best three are kept, as copies.
void nearest_offer(Nearest *nearest, const char *name);
// "; did you mean a, b or c?", to follow a message, or "" if nothing was near. Free with g_free.
char *nearest_hint(const Nearest *nearest);
