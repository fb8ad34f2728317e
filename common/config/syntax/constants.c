// Integer constant expressions. Every value must fit int64_t or uint64_t.
#include <string.h>

#include "common/base/ascii.h"
#include "common/config/syntax/parser.h"

// From the loosest to the tightest.
static const char *const OPERATORS[][4] = {{"|"},        {"^"},      {"&"},
                                           {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}};
enum { LEVELS = sizeof OPERATORS / sizeof *OPERATORS };

static bool check_range(Parser *parser, __int128 value)
{
    return (value >= INT64_MIN && value <= (__int128)UINT64_MAX) ||
           parser_fail(parser, "a constant does not fit 64 bits");
}

static bool parse_number(Parser *parser, __int128 *value)
{
    const char *at = parser->token.text;
    const char *end = at + parser->token.length;
    int base = *at == '0' ? 8 : 10;
    if (*at == '0' && (ascii_lower(at[1]) == 'x' || ascii_lower(at[1]) == 'b') && at + 2 < end) {
        base = ascii_lower(at[1]) == 'x' ? 16 : 2;
        at += 2;
    }
    for (*value = 0; ascii_hex_value(*at) >= 0 && ascii_hex_value(*at) < base; at++) {
        *value = *value * base + ascii_hex_value(*at);
        if (!check_range(parser, *value))
            return false;
    }
    if (at + strspn(at, "uUlL") != end)
        return parser_fail_expecting(parser, "an integer");
    parser_advance(parser);
    return true;
}

static bool parse_character(Parser *parser, __int128 *value)
{
    static const char ESCAPES[] = "0nrt\\'";
    static const char MEANINGS[] = "\0\n\r\t\\'";
    Token token = parser->token;
    const char *escape =
        token.length == 4 && token.text[1] == '\\' ? strchr(ESCAPES, token.text[2]) : NULL;
    if (*token.text != '\'' || (token.length != 3 && !escape))
        return parser_fail_expecting(parser, "an integer");
    *value = (unsigned char)(escape ? MEANINGS[escape - ESCAPES] : token.text[1]);
    parser_advance(parser);
    return true;
}

static bool parse_enumerator(Parser *parser, __int128 *value)
{
    Token token = parser->token;
    const Name *name = parser_find(parser, NAME_ENUMERATOR, token);
    if (!name)
        return parser_fail(parser, "unknown constant '%.*s'", token.length, token.text);
    *value = name->value;
    parser_advance(parser);
    return true;
}

static bool parse_operand(Parser *parser, __int128 *value)
{
    if (parser->token.kind == TOKEN_NUMBER)
        return parse_number(parser, value);
    if (parser->token.kind == TOKEN_QUOTED)
        return parse_character(parser, value);
    if (parser->token.kind == TOKEN_NAME)
        return parse_enumerator(parser, value);
    char sign = *parser->token.text;
    if (!sign || !strchr("(+-~", sign))
        return parser_fail_expecting(parser, "an integer");
    parser_advance(parser);
    if (!parser_enter(parser))
        return false;
    bool parsed = sign == '(' ? parse_constant(parser, value) && parser_expect(parser, ")")
                              : parse_operand(parser, value);
    parser->depth--;
    if (parsed && (sign == '-' || sign == '~'))
        *value = sign == '-' ? -*value : ~*value;
    return parsed && check_range(parser, *value);
}

static bool apply(Parser *parser, char operation, __int128 *left, __int128 right)
{
    if ((operation == '/' || operation == '%') && right == 0)
        return parser_fail(parser, "division by zero");
    if ((operation == '<' || operation == '>') && (right < 0 || right > 63))
        return parser_fail(parser, "a shift must be by 0 to 63 bits");
    switch (operation) {
    case '|':
        *left |= right;
        break;
    case '^':
        *left ^= right;
        break;
    case '&':
        *left &= right;
        break;
    case '<':
        *left *= (__int128)1 << right;
        break;
    case '>':
        *left >>= right;
        break;
    case '+':
        *left += right;
        break;
    case '-':
        *left -= right;
        break;
    case '*':
        if (__builtin_mul_overflow(*left, right, left))
            *left = (__int128)UINT64_MAX + 1;
        break;
    case '/':
        *left /= right;
        break;
    default:
        *left %= right;
    }
    return check_range(parser, *left);
}

static bool parse_level(Parser *parser, int level, __int128 *value)
{
    if (level == LEVELS)
        return parse_operand(parser, value);
    if (!parse_level(parser, level + 1, value))
        return false;
    while (token_is_one_of(parser->token, OPERATORS[level])) {
        char operation = *parser->token.text;
        __int128 right = 0;
        parser_advance(parser);
        if (!parse_level(parser, level + 1, &right) || !apply(parser, operation, value, right))
            return false;
    }
    return true;
}

bool parse_constant(Parser *parser, __int128 *value)
{
    *value = 0;
    return parse_level(parser, 0, value);
}

bool parse_bounded_constant(Parser *parser, const char *what, uint64_t most, uint64_t *value)
{
    __int128 constant;
    bool parsed = parse_constant(parser, &constant);
    *value = constant;
    return parsed && ((constant >= 0 && constant <= most) ||
                      parser_fail(parser, "%s must be from 0 to %lu", what, most));
}
