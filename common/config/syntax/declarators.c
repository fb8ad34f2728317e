// Declarators: `*name`, `name[4]`, `(*name)(int)`. C writes them inside out, so they are first read
// into a list of types that lack their targets, and then applied to the specifiers' type in turn.
#include "common/config/syntax/parser.h"

typedef struct Derivation {
    Type *type;
    struct Derivation *next;
} Derivation;

bool parser_require_size(Parser *parser, const Type *type, const char *what)
{
    if (type->is_complete)
        return true;
    if (type->kind == TYPE_RECORD && type->name)
        return parser_fail(parser, "unknown type '%s %.100s': %.100s needs its definition",
                           type->is_union ? "union" : "struct", type->name, what);
    return parser_fail(parser, "%.100s has a type without a size", what);
}

Type *parser_pointer_to(Parser *parser, const Type *target)
{
    Type *pointer = parser_new_type(parser, TYPE_POINTER, sizeof(uint64_t));
    if (pointer)
        pointer->target = target;
    return pointer;
}

// An array of `void` is allowed so that a parameter can be `void buffer[size]`.
static bool size_array(Parser *parser, Type *array)
{
    const Type *element = array->target;
    if (element->kind == TYPE_VOID) {
        array->is_complete = false;
        return true;
    }
    if (!parser_require_size(parser, element, "an array's element"))
        return false;
    uint64_t size = (uint64_t)element->size * array->count;
    if (size > TYPE_MAX_SIZE)
        return parser_fail(parser, "an array is larger than 2 GiB");
    if (element->nesting >= TYPE_MAX_NESTING)
        return parser_fail(parser, "nested more than %d deep", TYPE_MAX_NESTING);
    array->size = size;
    array->align = array->natural_align = element->align;
    array->nesting = element->nesting + 1;
    array->is_nontrivial = element->is_nontrivial;
    // Only the calling conventions visit each element, and only of small arrays.
    bool is_small = size > 0 && size <= TYPE_MAX_SIZE_IN_REGISTERS;
    array->weight = element->weight * (is_small ? array->count : 1);
    return true;
}

Type *parser_array_of(Parser *parser, const Type *element, uint64_t count)
{
    Type *array = parser_new_type(parser, TYPE_ARRAY, 0);
    if (!array)
        return NULL;
    array->target = element;
    array->count = count;
    array->is_complete = true;
    return size_array(parser, array) ? array : NULL;
}

static Type *parse_array_suffix(Parser *parser)
{
    Type *array = parser_new_type(parser, TYPE_ARRAY, 0);
    if (!array)
        return NULL;
    parser_skip_qualifiers(parser);
    if (parser_at_length(parser)) {
        array->length = parse_length(parser);
    } else if (!token_is(parser->token, "]")) {
        uint64_t count;
        array->is_complete = parse_bounded_constant(parser, "an array's length", INT32_MAX, &count);
        array->count = count;
    }
    return parser_expect(parser, "]") ? array : NULL;
}

static Type *parse_function_suffix(Parser *parser)
{
    Type *function = parser_new_type(parser, TYPE_FUNCTION, 0);
    if (!function || !parse_parameters(parser, function))
        return NULL;
    parser_skip_qualifiers(parser);
    if ((parser_accept(parser, "noexcept") || parser_accept(parser, "throw")) &&
        token_is(parser->token, "("))
        parser_skip_parentheses(parser);
    return function;
}

// Inserts `type` at `place` and returns the place behind it, or NULL.
static Derivation **insert(Parser *parser, Derivation **place, Type *type)
{
    Derivation *derivation = type ? parser_allocate(parser, sizeof *derivation) : NULL;
    if (!derivation)
        return NULL;
    *derivation = (Derivation){type, *place};
    *place = derivation;
    return &derivation->next;
}

static Derivation **parse_pointers(Parser *parser, Declaration *declaration, Derivation **place)
{
    while (place) {
        bool is_reference = parser_accept(parser, "&") || parser_accept(parser, "&&");
        if (!is_reference && !parser_accept(parser, "*"))
            break;
        TypeKind kind = is_reference ? TYPE_REFERENCE : TYPE_POINTER;
        place = insert(parser, place, parser_new_type(parser, kind, sizeof(uint64_t)));
        parser_skip_qualifiers(parser);
        parse_attributes(parser, &declaration->attributes);
    }
    return place;
}

// Tells `(*name)` from the `(int)` of a function without a name.
static bool at_inner_declarator(Parser *parser)
{
    static const char *const OPENERS[] = {"*", "&", "&&", "(", NULL};
    if (!token_is(parser->token, "("))
        return false;
    Token next = token_after(parser->token);
    return token_is_one_of(next, OPENERS) ||
           (next.kind == TOKEN_NAME && token_is(token_after(next), ")") &&
            !parser_starts_type(parser, next));
}

// The order of application is: pointers, suffixes from right to left, the inner declarator.
static bool parse_derivations(Parser *parser, Declaration *declaration, Derivation **place)
{
    if (!(place = parse_pointers(parser, declaration, place)) || !parser_enter(parser))
        return false;
    if (at_inner_declarator(parser)) {
        parser_advance(parser);
        if (parse_derivations(parser, declaration, place))
            parser_expect(parser, ")");
    } else if (parser->token.kind == TOKEN_NAME) {
        declaration->name = parser_take_name(parser);
    }
    while (parse_attributes(parser, &declaration->attributes)) {
        if (parser_accept(parser, "["))
            insert(parser, place, parse_array_suffix(parser));
        else if (parser_accept(parser, "("))
            insert(parser, place, parse_function_suffix(parser));
        else
            break;
    }
    parser->depth--;
    return !parser->failed;
}

bool parse_declarator(Parser *parser, Declaration *declaration)
{
    Derivation *first = NULL;
    if (!parse_derivations(parser, declaration, &first))
        return false;
    for (const Derivation *derivation = first; derivation; derivation = derivation->next) {
        derivation->type->target = declaration->type;
        declaration->type = derivation->type;
        if (derivation->type->kind == TYPE_ARRAY && !size_array(parser, derivation->type))
            return false;
    }
    return true;
}
