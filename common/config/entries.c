// inih splits lines over 198 bytes in two, cuts section names, takes every colon for a separator
// and joins indented lines. So the reader below prepares each line, keeps its long text, and hands
// inih a short stand-in: the key with `=`, or the start of a section's header.
#include "common/config/entries.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "common/base/ascii.h"
#include "common/base/text_file.h"

enum { KEY_MAX_BYTES = 64 };

typedef struct {
    const EntryHandlers *handlers;
    void *context;
    Problem *problem;
    char *cursor;
    unsigned lines_read;
    unsigned line; // where the current entry began
    char *value;
    bool failed;
} Reader;

static bool is_key_character(char c)
{
    return ascii_is_letter(c) || ascii_is_digit(c) || (c && strchr("_-. \t", c));
}

// Returns the value and writes the key, or returns NULL if the line has no key.
static char *split_key(const Reader *reader, char *line, char key[KEY_MAX_BYTES])
{
    size_t length = 0;
    char *at = line + (*line == '"' || *line == '\'');
    for (; is_key_character(*at) && length < KEY_MAX_BYTES - 1; at++) {
        if (!ascii_is_space(*at))
            key[length++] = (char)(*at == '-' ? '_' : ascii_lower(*at));
        else if (!ascii_is_space(at[1]) && is_key_character(at[1]))
            key[length++] = '_';
    }
    key[length] = '\0';
    if (at > line && *at == *line && (*at == '"' || *at == '\''))
        at += ascii_skip_space(at + 1) - at;
    bool colon_separates =
        *at == ':' && at[1] != ':' && (reader->handlers->is_key(key) || ascii_is_space(at[1]));
    return length && (*at == '=' || colon_separates) ? at + 1 : NULL;
}

static bool starts_entry(const Reader *reader, char *line)
{
    char key[KEY_MAX_BYTES];
    return (*line == '[' && line[1] != '[') ||
           (split_key(reader, line, key) && strchr(line, '=') && reader->handlers->is_key(key));
}

// A declaration goes on while a bracket is open, and also when its `{` begins the next line.
static bool goes_on(const Reader *reader, const char *line, int depth)
{
    return *line && *line != '[' && (depth > 0 || *ascii_skip_space(reader->cursor) == '{');
}

// Joins the lines of a declaration in place.
static char *read_joined_line(Reader *reader)
{
    char *first = text_file_next_line(&reader->cursor);
    if (!first)
        return NULL;
    reader->line = ++reader->lines_read;
    int depth = 0;
    first = text_file_strip_nested_comment(first, &depth);
    for (char *end = first + strlen(first); goes_on(reader, first, depth);) {
        char *next = text_file_next_line(&reader->cursor);
        reader->lines_read++;
        // Inside an enum, `LIMIT = 4` is no key.
        bool in_list = end > first && (end[-1] == ',' || end[-1] == '{');
        if (!next || (!in_list && starts_entry(reader, next))) {
            reader->failed = !problem_set(reader->problem, "a '(' or '{' is never closed");
            return NULL;
        }
        next = text_file_strip_nested_comment(next, &depth);
        size_t length = strlen(next);
        if (length) {
            *end++ = ' ';
            memmove(end, next, length + 1);
            end += length;
        }
    }
    return first;
}

// `[a-c]*` is a glob.
static bool is_header(const char *line)
{
    const char *close = strchr(line, ']');
    return *line == '[' && (!close || !close[1]);
}

static char *read_stand_in(char *buffer, int size, void *stream)
{
    Reader *reader = stream;
    char *line = reader->failed ? NULL : read_joined_line(reader);
    if (!line)
        return NULL;
    char key[KEY_MAX_BYTES];
    size_t length = strlen(line);
    if (length > ENTRY_MAX_BYTES) {
        reader->failed = !problem_set(reader->problem, "the line is longer than 1 MiB");
    } else if (length == 0) {
        snprintf(buffer, size, "\n");
    } else if (is_header(line)) {
        bool is_closed = line[length - 1] == ']';
        snprintf(buffer, size, "[%s\n", is_closed ? "]" : "");
        if (is_closed)
            line[length - 1] = '\0';
        reader->failed = is_closed
                             ? !reader->handlers->section(reader->context,
                                                          text_file_unquote(line + 1), reader->line)
                             : !problem_set(reader->problem, "the section's name lacks its ']'");
    } else {
        char *value = split_key(reader, line, key);
        reader->value = text_file_unquote(value ? value : line);
        snprintf(buffer, size, "%s=\n", value ? key : "");
    }
    return reader->failed ? NULL : buffer;
}

static int take_entry(void *user, const char *section, const char *key, const char *value)
{
    (void)section;
    (void)value;
    Reader *reader = user;
    reader->failed =
        !reader->handlers->entry(reader->context, *key ? key : NULL, reader->value, reader->line);
    return !reader->failed;
}

unsigned entries_read(char *text, const EntryHandlers *handlers, void *context, Problem *problem)
{
    Reader reader = {.handlers = handlers, .context = context, .problem = problem, .cursor = text};
    if (ini_parse_stream(read_stand_in, &reader, take_entry, &reader) != 0 && !reader.failed) {
        problem_set(problem, "neither a section nor 'key = value'");
        return reader.line ? reader.line : 1;
    }
    return reader.failed ? reader.line : 0;
}
