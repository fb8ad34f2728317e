// Taking a stack sample holds a call up, for tens of microseconds in a virtual machine. So among
// the slow calls of a short function are *victims*, which are slow only because a sample hit them.
// Their stacks show the code of typical calls, and would get a bystander blamed.
#pragma once

#include "analyzer/studies/tail_slices.h"

// Removes the victims from calls that hold far more samples than their time explains.
bool victims_remove(const Slicer *slicer, GArray *spans, uint64_t typical_ns, GError **error);
