#include "common/config/syntax/parser.h"

typedef struct {
    __int128 least;
    __int128 most;
} Range;

static bool parse_enumerators(Parser *parser, Type *type, Range *range)
{
    Enumerator *enumerators = NULL;
    for (__int128 value = 0; !parser_accept(parser, "}"); value++) {
        const char *text = parser_take_name(parser);
        if (!text || !parser_check_label(parser, text) ||
            (parser_accept(parser, "=") && !parse_constant(parser, &value)))
            return false;
        Name *name = parser_define(parser, NAME_ENUMERATOR, text, type);
        enumerators = parser_grow(parser, enumerators, type->count, sizeof *enumerators);
        if (!name || !enumerators)
            return false;
        name->value = value;
        enumerators[type->count++] = (Enumerator){text, value};
        type->enumerators = enumerators;
        range->least = value < range->least ? value : range->least;
        range->most = value > range->most ? value : range->most;
        if (!token_is(parser->token, "}") && !parser_accept(parser, ","))
            return parser_fail_expecting(parser, "',' or '}'");
    }
    return true;
}

// Unsigned unless a value is negative, and of the first size from `size` up that holds them all.
static void fit_range(Type *type, Range range, uint32_t size)
{
    type->is_signed = range.least < 0;
    for (; size < sizeof(uint64_t); size *= 2) {
        __int128 bound = (__int128)1 << (8 * size - type->is_signed);
        if (range.most < bound && range.least >= -bound)
            break;
    }
    type->size = size;
}

// In `enum color : 3`, the colon begins the width of a bit-field instead.
static const Type *parse_base(Parser *parser)
{
    Declaration base;
    if (!token_is(parser->token, ":") || !parser_starts_type(parser, token_after(parser->token)) ||
        !parser_enter(parser))
        return NULL;
    parser_advance(parser);
    bool parsed = parse_specifiers(parser, &base);
    parser->depth--;
    if (parsed && type_is_integral(base.type) && base.type->size <= sizeof(uint64_t))
        return base.type;
    parser_fail(parser, "an enum must be based on an integer type of up to 64 bits");
    return NULL;
}

static const Type *refer_to_tag(Parser *parser, const char *tag)
{
    const Name *name = tag ? parser_find(parser, NAME_TAG, token_read(tag)) : NULL;
    if (name && name->type->kind == TYPE_ENUM)
        return name->type;
    if (tag)
        parser_fail(parser, "unknown type 'enum %.100s'", tag);
    parser_fail_expecting(parser, "a name or '{'");
    return NULL;
}

const Type *parse_enum(Parser *parser, Attributes *outer)
{
    Attributes attributes = {0};
    bool is_scoped = token_after(parser->token).kind == TOKEN_NAME &&
                     (parser_accept(parser, "class") || parser_accept(parser, "struct"));
    parse_attributes(parser, &attributes);
    const char *tag = parser->token.kind == TOKEN_NAME ? parser_take_name(parser) : NULL;
    parse_attributes(parser, &attributes);
    const Type *base = parse_base(parser);
    if (!base && !token_is(parser->token, "{")) {
        attributes_pass_on(&attributes, 0, outer);
        return refer_to_tag(parser, tag);
    }

    Type *type = parser_new_type(parser, TYPE_ENUM, sizeof(int));
    Range range = {.least = is_scoped ? -1 : 0}; // a scoped enum is an `int`
    if (!type || (parser_accept(parser, "{") && !parse_enumerators(parser, type, &range)) ||
        !parse_attributes(parser, &attributes))
        return NULL;
    fit_range(type, range, attributes_have(&attributes, ATTRIBUTE_PACKED) ? 1 : sizeof(int));
    if (base) {
        type->size = base->size;
        type->is_signed = base->is_signed;
    }
    type->name = tag;
    type->align = type->natural_align = type->size;
    attributes_pass_on(&attributes, ON_ENUM, outer);
    return !tag || parser_define(parser, NAME_TAG, tag, type) ? type : NULL;
}
