// Writes Types in the syntax of configurations (docs/arguments.md). Equal types of different
// units share a name, and different types of one name are numbered: `state`, `state.2`.
#pragma once

#include "symbolgen/types/type.h"

typedef struct Declarations Declarations;

// A struct is defined if it lies behind at most `max_depth` pointers and has at most `max_members`
// values. A pointer to any other is recorded as an address.
Declarations *declarations_new(TypeReader *reader, unsigned max_depth, unsigned max_members);
void declarations_free(Declarations *declarations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Declarations, declarations_free)

// Keeps it from defining any name that occurs in `text`.
void declarations_reserve_names(Declarations *declarations, const char *text);

// Declares `declarator` as a `type`: "const char *path". Free with g_free.
char *declarations_declare(Declarations *declarations, Type *type, const char *declarator);
// A parameter's or member's name as a configuration takes it. Free with g_free.
char *declarations_identifier(const char *name);

// The `type =` lines for all that was declared. They live as long as `declarations`.
const char *declarations_finish(Declarations *declarations);
