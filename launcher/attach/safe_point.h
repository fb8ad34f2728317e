// Decides whether a halted thread can call pthread_create where it stands: it must hold no lock of
// the allocator or of the loader, and must be on a stack with room.
#pragma once

#include "launcher/attach/target.h"
#include "launcher/attach/tracee.h"

typedef struct SafePoints SafePoints;

// Does all the slow work. Returns NULL if the process's stacks cannot be unwound.
SafePoints *safe_points_new(const Target *target, GError **error);
void safe_points_free(SafePoints *points);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SafePoints, safe_points_free)

// Returns NULL if it can, or what the thread is doing.
const char *safe_points_object(SafePoints *points, const Tracee *tracee);
