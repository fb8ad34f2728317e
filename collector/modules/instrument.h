// Hooks what is wanted of one module, and says what became of each function.
#pragma once

#include "collector/modules/module.h"

// An IFUNC's resolver can only be asked once its module is relocated, so a module that dlopen is
// loading takes two rounds.
typedef enum { INSTRUMENT_ALL, INSTRUMENT_DIRECT, INSTRUMENT_INDIRECT } InstrumentRound;

void instrument_module(Module *module, ElfImage *image, InstrumentRound round);
