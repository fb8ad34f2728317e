// The argument of -e: regular expressions joined by `&`, each of which must be found in a
// function's mangled or demangled name, or with `!` in front must be found in neither.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Expression Expression;

Expression *expression_new(const char *text, GError **error);
void expression_free(Expression *expression);

// `demangled` may be NULL.
bool expression_matches(const Expression *expression, const char *symbol, const char *demangled);

const char *expression_text(const Expression *expression);
// The name-like text in its longest term that is not negated, to look for near names.
char *expression_gist(const Expression *expression);
