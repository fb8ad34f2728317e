// Short ways to walk DWARF entries.
#pragma once

#include <dwarf.h>

#include "common/symbols/debug_info.h"

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (Dwarf_Die child, *more_##child = dwarf_child(parent, &(child)) == 0 ? &(child) : NULL;    \
         more_##child; more_##child = dwarf_siblingof(&(child), &(child)) == 0 ? &(child) : NULL)

// Follows a reference of `die`, or of what it is an instance or the definition of.
static inline bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &value), target) != NULL;
}

static inline bool die_flag(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    bool flag = false;
    return dwarf_formflag(dwarf_attr_integrate(die, attribute, &value), &flag) == 0 && flag;
}
