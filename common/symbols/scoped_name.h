// Names a function that has no symbol by where the source declares it.
#pragma once

#include <elfutils/libdw.h>

// Like "Queue::start::lambda" or "Less::operator()". `function` may be an inlined copy, and must
// have a name. Free with g_free.
char *scoped_name_of(Dwarf_Die *function);
