// Patches a module's targets as one batch.
#pragma once

#include "collector/modules/targets.h"

// Afterwards each target has a verdict, and a hook unless it was refused. A new hook passes its
// calls straight on until it is updated.
void patcher_patch(Module *module, ElfImage *image, Targets *targets);
