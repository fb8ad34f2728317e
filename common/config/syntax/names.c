#include <string.h>

#include "common/config/syntax/parser.h"
#include "common/config/syntax/syntax.h"

static Name *find_own(Parser *parser, NameKind kind, Token token)
{
    Name *name = scope_find(parser->scope, kind, token.text, token.length);
    Statement *statement = parser->statement;
    if (!name)
        return NULL;
    const Name **uses = parser_grow(parser, statement->uses, statement->use_count, sizeof(Name *));
    if (uses) {
        statement->uses = uses;
        uses[statement->use_count++] = name;
    }
    return name;
}

// Built-in types are declared on first use, as this runs at the start of every traced process.
static Name *find_builtin(Parser *parser, NameKind kind, Token token)
{
    Scope *builtins = parser->scope->builtins ? parser->scope->builtins : parser->scope;
    Name *name = scope_find(builtins, kind, token.text, token.length);
    const char *declaration = name ? NULL : builtin_declaration(builtins->machine, kind, token);
    if (!declaration || parser->failed)
        return name;
    if (!syntax_declare_types(builtins, declaration, parser->problem))
        parser_allocated(parser, NULL);
    return scope_find(builtins, kind, token.text, token.length);
}

Name *parser_find(Parser *parser, NameKind kind, Token token)
{
    Name *name = find_own(parser, kind, token);
    return name ? name : find_builtin(parser, kind, token);
}

const Name *parser_find_type(Parser *parser, Token token)
{
    static const char STD[] = "std::";
    const int std_length = sizeof STD - 1;
    const Name *name = find_own(parser, NAME_TYPEDEF, token);
    if (!name)
        name = find_own(parser, NAME_TAG, token);
    if (!name)
        name = find_builtin(parser, NAME_TYPEDEF, token);
    if (!name)
        name = find_builtin(parser, NAME_TAG, token);
    if (!name && strncmp(token.text, STD, std_length) == 0) {
        Token unqualified = {TOKEN_NAME, token.text + std_length, token.length - std_length};
        name = find_builtin(parser, NAME_TYPEDEF, unqualified);
    }
    return name;
}

Name *parser_define(Parser *parser, NameKind kind, const char *text, const Type *type)
{
    Name *name = parser_allocated(parser, scope_add(parser->scope, kind, text));
    if (name) {
        name->type = type;
        name->statement = parser->statement;
    }
    return name;
}

bool parser_check_label(Parser *parser, const char *name)
{
    return !name || !strchr(name, ':') ||
           parser_fail(parser, "'%.100s': only the name of a type may contain '::'", name);
}
