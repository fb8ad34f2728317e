#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/ascii.h"
#include "common/config/syntax/parser.h"

enum { MAX_QUOTED_LENGTH = 60 };

static bool starts_name(char c)
{
    return ascii_is_letter(c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static const char *name_end(const char *at)
{
    for (;; at++) {
        if (at[0] == ':' && at[1] == ':')
            at++;
        else if (!starts_name(*at) && !ascii_is_digit(*at) && *at != '.' && *at != '@')
            return at;
    }
}

static const char *quoted_end(const char *open)
{
    const char *at = open + 1;
    for (; *at && *at != *open; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at != '\0');
}

static const char *skip_space_and_comments(const char *at)
{
    for (;;) {
        at = ascii_skip_space(at);
        const char *close = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        if (!close)
            return at;
        at = close + 2;
    }
}

Token token_read(const char *text)
{
    const char *at = skip_space_and_comments(text);
    if (!*at)
        return (Token){TOKEN_END, at, 0};
    if (starts_name(*at) || (*at == '.' && starts_name(at[1])))
        return (Token){TOKEN_NAME, at, name_end(at) - at};
    if (ascii_is_digit(*at))
        return (Token){TOKEN_NUMBER, at, name_end(at) - at};
    if (*at == '"' || *at == '\'')
        return (Token){TOKEN_QUOTED, at, quoted_end(at) - at};
    if (strncmp(at, "...", 3) == 0)
        return (Token){TOKEN_PUNCTUATOR, at, 3};
    return (Token){TOKEN_PUNCTUATOR, at, at[0] == at[1] && strchr("<>&", *at) ? 2 : 1};
}

Token token_after(Token token)
{
    return token_read(token.text + token.length);
}

bool token_is(Token token, const char *text)
{
    return *token.text == *text && strncmp(token.text, text, token.length) == 0 &&
           !text[token.length];
}

bool token_is_one_of(Token token, const char *const *words)
{
    while (*words && !token_is(token, *words))
        words++;
    return *words != NULL;
}

void parser_advance(Parser *parser)
{
    parser->token = token_after(parser->token);
}

bool parser_accept(Parser *parser, const char *text)
{
    if (!token_is(parser->token, text))
        return false;
    parser_advance(parser);
    return true;
}

bool parser_expect(Parser *parser, const char *text)
{
    if (parser_accept(parser, text))
        return true;
    char quoted[8];
    snprintf(quoted, sizeof quoted, "'%s'", text);
    return parser_fail_expecting(parser, quoted);
}

bool parser_skip_parentheses(Parser *parser)
{
    if (!parser_expect(parser, "("))
        return false;
    for (int open = 1; open; parser_advance(parser)) {
        if (parser->token.kind == TOKEN_END)
            return parser_expect(parser, ")");
        open += token_is(parser->token, "(") - token_is(parser->token, ")");
    }
    return true;
}

const char *parser_take_name(Parser *parser)
{
    Token name = parser->token;
    if (name.kind != TOKEN_NAME) {
        parser_fail_expecting(parser, "a name");
        return NULL;
    }
    parser_advance(parser);
    return parser_allocated(parser, arena_copy_text(parser->scope->arena, name.text, name.length));
}

bool parser_fail(Parser *parser, const char *format, ...)
{
    if (!parser->failed) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(parser->problem->message, sizeof parser->problem->message, format, arguments);
        va_end(arguments);
    }
    parser->failed = true;
    parser->token = token_read("");
    return false;
}

bool parser_fail_expecting(Parser *parser, const char *what)
{
    Token found = parser->token;
    if (found.kind == TOKEN_END)
        return parser_fail(parser, "expected %s at the end of the line", what);
    return parser_fail(parser, "expected %s before '%.*s'", what,
                       found.length < MAX_QUOTED_LENGTH ? found.length : MAX_QUOTED_LENGTH,
                       found.text);
}

void *parser_allocated(Parser *parser, void *memory)
{
    if (!memory)
        parser_fail(parser, "out of memory");
    return memory;
}

void *parser_allocate(Parser *parser, size_t size)
{
    return parser_allocated(parser, arena_allocate(parser->scope->arena, size));
}

void *parser_grow(Parser *parser, void *items, size_t count, size_t item_size)
{
    return parser_allocated(parser,
                            arena_grow_array(parser->scope->arena, items, count, item_size));
}

bool parser_enter(Parser *parser)
{
    if (parser->depth == TYPE_MAX_NESTING)
        return parser_fail(parser, "nested more than %d deep", TYPE_MAX_NESTING);
    parser->depth++;
    return true;
}
