// Parameter lists, with what they add to C: `out`, and lengths such as `buf[return]`.
#include <stdio.h>
#include <string.h>

#include "common/config/syntax/parser.h"

bool parser_at_length(Parser *parser)
{
    for (Token token = parser->token; token.kind != TOKEN_END && !token_is(token, "]");
         token = token_after(token)) {
        if (token.kind == TOKEN_NAME && !parser_find(parser, NAME_ENUMERATOR, token))
            return true;
    }
    return false;
}

static void parse_term(Parser *parser, LengthTerm *term)
{
    if (parser_accept(parser, "return")) {
        term->kind = TERM_RESULT;
    } else if (parser->token.kind == TOKEN_NUMBER) {
        // The number alone, as a `*` behind it belongs to the length.
        Token rest = token_after(parser->token);
        const char *digits =
            parser_allocated(parser, arena_copy_text(parser->scope->arena, parser->token.text,
                                                     parser->token.length));
        uint64_t value = 0;
        parser->token = token_read(digits ? digits : "");
        if (parse_bounded_constant(parser, "a length", INT32_MAX, &value))
            parser->token = rest;
        *term = (LengthTerm){.kind = TERM_CONSTANT, .value = value};
    } else {
        term->kind = parser_accept(parser, "*") ? TERM_BEHIND_PARAMETER : TERM_PARAMETER;
        term->name = parser_take_name(parser);
        if (term->name && *term->name == '.') // as the manual pages write it
            term->name++;
    }
}

const Length *parse_length(Parser *parser)
{
    Length *length = parser_allocate(parser, sizeof *length);
    if (!length)
        return NULL;
    if (parser_accept(parser, "NULL")) {
        length->kind = LENGTH_UNTIL_NULL;
    } else if (token_is(parser->token, "min") && token_is(token_after(parser->token), "(")) {
        length->kind = LENGTH_MINIMUM;
        parser->token = token_after(token_after(parser->token));
        parse_term(parser, &length->terms[0]);
        parser_expect(parser, ",");
        parse_term(parser, &length->terms[1]);
        parser_expect(parser, ")");
    } else {
        parse_term(parser, &length->terms[0]);
        length->kind = parser_accept(parser, "*") ? LENGTH_PRODUCT : LENGTH_TERM;
        if (length->kind == LENGTH_PRODUCT)
            parse_term(parser, &length->terms[1]);
    }
    return parser->failed ? NULL : length;
}

static Direction parse_direction(Parser *parser)
{
    Token word = parser->token;
    bool is_out = token_is(word, "out");
    if (!is_out && !token_is(word, "inout"))
        return DIRECTION_IN;
    if (parser_find_type(parser, word) && !parser_starts_type(parser, token_after(word)))
        return DIRECTION_IN;
    parser_advance(parser);
    return is_out ? DIRECTION_OUT : DIRECTION_INOUT;
}

static void adjust_type(Parser *parser, const Type *declared, Parameter *parameter)
{
    parameter->type = declared;
    if (declared->kind == TYPE_FUNCTION)
        parameter->type = parser_pointer_to(parser, declared);
    if (declared->kind != TYPE_ARRAY || declared->is_vector)
        return;
    parameter->type = parser_pointer_to(parser, declared->target);
    if (declared->length)
        parameter->length = *declared->length;
    else if (declared->count)
        parameter->length = (Length){LENGTH_TERM, {{TERM_CONSTANT, declared->count, NULL}}};
}

static bool parse_parameter(Parser *parser, size_t index, Parameter *parameter)
{
    Declaration declaration;
    parameter->direction = parse_direction(parser);
    if (!parse_specifiers(parser, &declaration) || !parse_declarator(parser, &declaration) ||
        !attributes_check(parser, &declaration.attributes, ON_PARAMETER, "a parameter") ||
        !parser_check_label(parser, declaration.name))
        return false;
    adjust_type(parser, declaration.type, parameter);
    if (declaration.attributes.sized_by) {
        parameter->length = *declaration.attributes.sized_by;
        parameter->length_is_size = true;
    }
    parameter->name = declaration.name;
    if (!parameter->name) {
        char name[24];
        int length = snprintf(name, sizeof name, "arg%zu", index + 1);
        parameter->name =
            parser_allocated(parser, arena_copy_text(parser->scope->arena, name, length));
    }
    return !parser->failed;
}

bool parse_parameters(Parser *parser, Type *function)
{
    if (token_is(parser->token, "void") && token_is(token_after(parser->token), ")"))
        parser_advance(parser);
    if (parser_accept(parser, ")"))
        return true;
    do {
        if (parser_accept(parser, "..."))
            break;
        size_t index = function->count++;
        if (index == PROTOTYPE_MAX_PARAMETERS)
            return parser_fail(parser, "more than %d parameters", PROTOTYPE_MAX_PARAMETERS);
        function->parameters = parser_grow(parser, function->parameters, index, sizeof(Parameter));
        if (!function->parameters || !parse_parameter(parser, index, &function->parameters[index]))
            return false;
    } while (parser_accept(parser, ","));
    return parser_accept(parser, ")") || parser_fail_expecting(parser, "',' or ')'");
}

static bool is_length_type(const Type *type)
{
    return type_is_integral(type) && type->size <= sizeof(uint64_t);
}

static bool resolve_term(Parser *parser, const Type *function, const Parameter *buffer,
                         LengthTerm *term)
{
    if (term->kind == TERM_CONSTANT)
        return true;
    bool is_known_at_entry = false;
    const Type *type = function->target;
    if (term->kind != TERM_RESULT) {
        while (term->value < function->count &&
               strcmp(function->parameters[term->value].name, term->name) != 0)
            term->value++;
        if (term->value == function->count)
            return parser_fail(parser, "the length of '%.100s' names no parameter: '%.100s'",
                               buffer->name, term->name);
        const Parameter *source = &function->parameters[term->value];
        is_known_at_entry = source->direction != DIRECTION_OUT;
        type = source->type;
        if (type->kind == TYPE_REFERENCE)
            term->kind = TERM_BEHIND_PARAMETER;
        if (term->kind == TERM_BEHIND_PARAMETER)
            type = type_is_address(type) ? type->target : NULL;
    }
    if (!type || !is_length_type(type))
        return parser_fail(parser, "the length of '%.100s' is not an integer", buffer->name);
    return is_known_at_entry || buffer->direction != DIRECTION_IN ||
           parser_fail(parser, "the length of '%.100s' is known only at return; mark it 'out'",
                       buffer->name);
}

bool parameters_resolve_lengths(Parser *parser, const Type *function)
{
    for (size_t i = 0; i < function->count && !parser->failed; i++) {
        Parameter *parameter = &function->parameters[i];
        Length *length = &parameter->length;
        const Type *type = parameter->type;
        if (!type_is_address(type) && (parameter->direction != DIRECTION_IN || length->kind))
            return parser_fail(parser,
                               "'%.100s' is not a pointer, so it cannot be 'out' or have"
                               " a length",
                               parameter->name);
        if (length->kind == LENGTH_UNTIL_NULL &&
            (type->target->kind != TYPE_POINTER || parameter->length_is_size))
            return parser_fail(parser, "'%.100s[NULL]' must be an array of pointers",
                               parameter->name);
        for (size_t term = 0; term < 2; term++)
            resolve_term(parser, function, parameter, &length->terms[term]);
    }
    return !parser->failed;
}
