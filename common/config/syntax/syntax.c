#include "common/config/syntax/syntax.h"

#include "common/config/syntax/parser.h"

static bool parser_start(Parser *parser, Scope *scope, const char *text, Problem *problem)
{
    *parser = (Parser){.scope = scope, .token = token_read(text), .problem = problem};
    parser->statement = parser_allocate(parser, sizeof *parser->statement);
    if (!parser->statement)
        return false;
    parser->statement->text = text;
    return true;
}

static const Type *vector_of(Parser *parser, const Type *element, uint64_t size)
{
    bool is_number = element->kind == TYPE_INTEGER || element->kind == TYPE_FLOAT;
    if (!is_number || (size != 8 && size != 16) || element->size > sizeof(uint64_t)) {
        parser_fail(parser, "a vector must be 8 or 16 bytes of integers or floating-point numbers");
        return NULL;
    }
    Type *vector = parser_array_of(parser, element, size / element->size);
    if (vector) {
        vector->is_vector = true;
        vector->align = vector->natural_align = size;
    }
    return vector;
}

static const Type *realigned(Parser *parser, const Type *type, uint64_t align)
{
    Type *copy = parser_allocate(parser, sizeof *copy);
    if (!copy || !parser_require_size(parser, type, "an aligned typedef"))
        return NULL;
    *copy = *type;
    copy->align = align;
    return copy;
}

static bool parse_typedef_name(Parser *parser, Declaration declaration)
{
    const Attributes *attributes = &declaration.attributes;
    if (!parse_declarator(parser, &declaration) ||
        !attributes_check(parser, attributes, ON_TYPEDEF, "a typedef"))
        return false;
    if (!declaration.name)
        return parser_fail_expecting(parser, "the typedef's name");
    const Type *type = declaration.type;
    if (type->length)
        return parser_fail(parser, "the length of '%.100s' is not a constant", declaration.name);
    if (attributes_have(attributes, ATTRIBUTE_VECTOR_SIZE))
        type = vector_of(parser, type, attributes->values[ATTRIBUTE_VECTOR_SIZE]);
    if (type && attributes_have(attributes, ATTRIBUTE_ALIGNED))
        type = realigned(parser, type, attributes->values[ATTRIBUTE_ALIGNED]);
    return type && parser_define(parser, NAME_TYPEDEF, declaration.name, type);
}

static void parse_type_declaration(Parser *parser)
{
    Declaration shared;
    if (!parse_specifiers(parser, &shared))
        return;
    if (shared.is_typedef) {
        while (parse_typedef_name(parser, shared) && parser_accept(parser, ","))
            continue;
    } else if (shared.type->kind != TYPE_RECORD && shared.type->kind != TYPE_ENUM) {
        parser_fail(parser, "a type is declared with struct, union, enum or typedef");
    } else {
        attributes_check(parser, &shared.attributes, 0, "this declaration");
    }
    if (parser->token.kind != TOKEN_END)
        parser_expect(parser, ";");
}

bool syntax_declare_types(Scope *scope, const char *text, Problem *problem)
{
    Parser parser;
    if (!parser_start(&parser, scope, text, problem))
        return false;
    const Statement **statements =
        parser_grow(&parser, scope->statements, scope->statement_count, sizeof(Statement *));
    if (!statements)
        return false;
    scope->statements = statements;
    parser.statement->index = scope->statement_count++;
    statements[parser.statement->index] = parser.statement;

    while (parser.token.kind != TOKEN_END) {
        if (!parser_accept(&parser, ";"))
            parse_type_declaration(&parser);
    }
    return !parser.failed;
}

// What follows the parameters in glibc's headers and in C++ classes.
static void skip_trailers(Parser *parser, Attributes *attributes)
{
    static const char *const TRAILERS[] = {"__THROW",  "__THROWNL", "__wur", "__nonnull",
                                           "override", "final",     ";",     NULL};
    while (parse_attributes(parser, attributes) && token_is_one_of(parser->token, TRAILERS)) {
        parser_advance(parser);
        if (token_is(parser->token, "("))
            parser_skip_parentheses(parser);
    }
}

static bool check_function(Parser *parser, const Type *function)
{
    const Type *result = function->target;
    if (result->kind == TYPE_ARRAY && !result->is_vector)
        return parser_fail(parser, "a function cannot return an array");
    if (result->kind != TYPE_VOID)
        parser_require_size(parser, result, "the result");
    for (size_t i = 0; i < function->count; i++)
        parser_require_size(parser, function->parameters[i].type, function->parameters[i].name);
    return parameters_resolve_lengths(parser, function);
}

Prototype *syntax_parse_prototype(Scope *scope, const char *text, Problem *problem)
{
    Parser parser;
    Declaration declaration;
    if (!parser_start(&parser, scope, text, problem) || !parse_specifiers(&parser, &declaration) ||
        !parse_declarator(&parser, &declaration))
        return NULL;
    const Type *function = declaration.type;
    skip_trailers(&parser, &declaration.attributes);
    if (function->kind != TYPE_FUNCTION || !declaration.name || declaration.is_typedef)
        parser_fail(&parser, "expected a prototype, such as 'int name(int count)'");
    if (parser.token.kind != TOKEN_END)
        parser_fail_expecting(&parser, "the end of the prototype");
    if (parser.failed || !check_function(&parser, function) ||
        !attributes_check(&parser, &declaration.attributes, ON_FUNCTION, "a function"))
        return NULL;
    Prototype *prototype = parser_allocate(&parser, sizeof *prototype);
    if (prototype)
        *prototype = (Prototype){.name = declaration.name,
                                 .result = function->target,
                                 .parameters = function->parameters,
                                 .parameter_count = function->count,
                                 .statement = parser.statement};
    return prototype;
}
