// The part of the type reader that deals with structs, unions and classes.
#pragma once

#include "symbolgen/types/type.h"

// Fills in the members, layout and way of passing of `type`, whose kind, size and entry are set.
void record_read(TypeReader *reader, Type *type);
