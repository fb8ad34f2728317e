// The words before a declarator: `const unsigned long`, `struct point`, `size_t`.
#include "common/config/syntax/parser.h"

typedef enum {
    WORD_SIGNED,
    WORD_UNSIGNED,
    WORD_SHORT,
    WORD_LONG,
    WORD_COMPLEX,
    WORD_INT, // of this and those below, a type has one
    WORD_CHAR,
    WORD_INT128,
    WORD_VOID,
    WORD_BOOL,
    WORD_FLOAT16,
    WORD_FLOAT,
    WORD_DOUBLE,
    WORD_FLOAT128,
    WORD_COUNT,
} Word;

static const char *const SPELLINGS[WORD_COUNT][4] = {
    [WORD_SIGNED] = {"signed", "__signed__"},
    [WORD_UNSIGNED] = {"unsigned"},
    [WORD_SHORT] = {"short"},
    [WORD_LONG] = {"long"},
    [WORD_COMPLEX] = {"_Complex", "__complex__"},
    [WORD_INT] = {"int"},
    [WORD_CHAR] = {"char"},
    [WORD_INT128] = {"__int128"},
    [WORD_VOID] = {"void"},
    [WORD_BOOL] = {"_Bool"},
    [WORD_FLOAT16] = {"_Float16", "__fp16"},
    [WORD_FLOAT] = {"float", "_Float32"},
    [WORD_DOUBLE] = {"double", "_Float64", "_Float32x"},
    [WORD_FLOAT128] = {"_Float128", "__float128"},
};

static const char *const QUALIFIERS[] = {"const",        "volatile", "restrict",  "__restrict",
                                         "__restrict__", "_Atomic",  "_Nullable", "extern",
                                         "static",       "inline",   "register",  "__extension__",
                                         "_Noreturn",    "_Nonnull", NULL};
static const char *const TAG_KEYWORDS[] = {"struct", "class", "union", "enum", NULL};

typedef struct {
    unsigned counts[WORD_COUNT];
    unsigned total;
} Words;

static Word word_of(Token token)
{
    Word word = 0;
    while (word < WORD_COUNT && !token_is_one_of(token, SPELLINGS[word]))
        word++;
    return word;
}

Type *parser_new_type(Parser *parser, TypeKind kind, uint32_t size)
{
    Type *type = parser_allocate(parser, sizeof *type);
    uint32_t align = size ? size : 1;
    if (type)
        *type = (Type){.kind = kind,
                       .is_complete = size > 0,
                       .size = size,
                       .align = align,
                       .natural_align = align,
                       .weight = 1};
    return type;
}

static const Type *complex_of(Parser *parser, const Type *part)
{
    Type *type = parser_new_type(parser, TYPE_RECORD, part->size);
    Member *members = parser_allocate(parser, 2 * sizeof *members);
    if (!type || !members)
        return NULL;
    members[0] = (Member){.name = "re", .type = part};
    members[1] = (Member){.name = "im", .type = part, .bit_offset = 8 * part->size};
    type->size *= 2;
    type->members = members;
    type->count = 2;
    type->nesting = 1;
    type->is_complex = true;
    return type;
}

static const Type *float_type(Parser *parser, Word base, const Words *words)
{
    static const uint32_t SIZES[] = {[FLOAT_HALF] = 2,
                                     [FLOAT_SINGLE] = 4,
                                     [FLOAT_DOUBLE] = 8,
                                     [FLOAT_X87] = 16,
                                     [FLOAT_QUAD] = 16};
    FloatFormat format = words->counts[WORD_LONG] ? parser->scope->machine->long_double
                         : base == WORD_FLOAT16   ? FLOAT_HALF
                         : base == WORD_FLOAT     ? FLOAT_SINGLE
                         : base == WORD_DOUBLE    ? FLOAT_DOUBLE
                                                  : FLOAT_QUAD;
    Type *type = parser_new_type(parser, TYPE_FLOAT, SIZES[format]);
    if (!type)
        return NULL;
    type->float_format = format;
    return words->counts[WORD_COMPLEX] ? complex_of(parser, type) : type;
}

static const Type *integer_type(Parser *parser, Word base, const Words *words)
{
    const unsigned *counts = words->counts;
    uint32_t size = base == WORD_CHAR     ? 1
                    : base == WORD_INT128 ? 16
                    : counts[WORD_SHORT]  ? 2
                    : counts[WORD_LONG]   ? 8
                                          : 4;
    Type *type = parser_new_type(parser, TYPE_INTEGER, size);
    if (!type)
        return NULL;
    type->is_character = base == WORD_CHAR && words->total == 1;
    type->is_signed =
        type->is_character ? parser->scope->machine->char_is_signed : !counts[WORD_UNSIGNED];
    return type;
}

static bool words_agree(Word base, const Words *words)
{
    const unsigned *counts = words->counts;
    unsigned agreeing = counts[base] > 0;
    if (base <= WORD_INT128)
        agreeing += counts[WORD_SIGNED] || counts[WORD_UNSIGNED];
    if (base == WORD_INT)
        agreeing += counts[WORD_LONG] == 2 ? 2 : counts[WORD_LONG] || counts[WORD_SHORT];
    if (base == WORD_DOUBLE)
        agreeing += counts[WORD_LONG] > 0;
    if (base >= WORD_FLOAT16)
        agreeing += counts[WORD_COMPLEX] > 0;
    return agreeing == words->total;
}

static const Type *type_of_words(Parser *parser, const Words *words)
{
    Word base = WORD_COUNT - 1;
    while (base > WORD_INT && !words->counts[base])
        base--;
    if (!words_agree(base, words)) {
        parser_fail(parser, "these type keywords do not go together");
        return NULL;
    }
    if (base == WORD_VOID)
        return parser_new_type(parser, TYPE_VOID, 0);
    if (base == WORD_BOOL)
        return parser_new_type(parser, TYPE_BOOL, 1);
    return base >= WORD_FLOAT16 ? float_type(parser, base, words)
                                : integer_type(parser, base, words);
}

static const Type *parse_type_name(Parser *parser)
{
    Token token = parser->token;
    const Name *name = parser_find_type(parser, token);
    parser_advance(parser);
    if (name)
        return name->type;
    int length = token.length < 100 ? token.length : 100;
    if (token_is(parser->token, "*") || token_is(parser->token, "&"))
        parser_fail(parser,
                    "unknown type '%.*s'; define it, or write 'struct %.*s' to record only"
                    " the address",
                    length, token.text, length, token.text);
    else if (token_is(parser->token, "(") && parser->depth == 0)
        parser_fail(parser,
                    "'%.*s' has no result type; write a whole C prototype, or the symbol"
                    " alone ('symbol -f' turns C++ names into symbols)",
                    length, token.text);
    else
        parser_fail(parser, "unknown type '%.*s'", length, token.text);
    return NULL;
}

static const Type *parse_named_type(Parser *parser, Attributes *attributes)
{
    if (parser_accept(parser, "enum"))
        return parse_enum(parser, attributes);
    if (parser_accept(parser, "union"))
        return parse_record(parser, true, attributes);
    if (parser_accept(parser, "struct") || parser_accept(parser, "class"))
        return parse_record(parser, false, attributes);
    return parse_type_name(parser);
}

bool parser_starts_type(Parser *parser, Token token)
{
    return token.kind == TOKEN_NAME &&
           (word_of(token) < WORD_COUNT || token_is_one_of(token, QUALIFIERS) ||
            token_is_one_of(token, TAG_KEYWORDS) || parser_find_type(parser, token));
}

void parser_skip_qualifiers(Parser *parser)
{
    while (token_is_one_of(parser->token, QUALIFIERS))
        parser_advance(parser);
}

bool parse_specifiers(Parser *parser, Declaration *declaration)
{
    Words words = {0};
    *declaration = (Declaration){0};
    while (parse_attributes(parser, &declaration->attributes) && parser->token.kind == TOKEN_NAME) {
        Word word = declaration->type ? WORD_COUNT : word_of(parser->token);
        if (word < WORD_COUNT) {
            words.counts[word]++;
            words.total++;
            parser_advance(parser);
        } else if (token_is_one_of(parser->token, QUALIFIERS)) {
            parser_advance(parser);
        } else if (parser_accept(parser, "typedef")) {
            declaration->is_typedef = true;
        } else if (declaration->type || words.total) {
            break;
        } else {
            declaration->type = parse_named_type(parser, &declaration->attributes);
        }
    }
    if (words.total)
        declaration->type = type_of_words(parser, &words);
    if (!declaration->type) {
        parser_fail_expecting(parser, "a type");
        return false;
    }
    return !parser->failed;
}
