#include "common/base/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/ascii.h"

typedef enum { ENCODING_UTF8, ENCODING_UTF16_LE, ENCODING_UTF16_BE } Encoding;

// What editors and web pages put in place of plain characters.
static const struct {
    const char *typed;
    char plain; // or 0 to drop it
} LOOKALIKES[] = {
    {"\r\n", '\n'},         {"\r", '\n'},           {"\xef\xbb\xbf", 0},   {"\xe2\x80\x8b", 0},
    {"\xc2\xa0", ' '},      {"\xe2\x80\xaf", ' '},  {"\xe3\x80\x80", ' '}, {"\xe2\x80\x9c", '"'},
    {"\xe2\x80\x98", '\''}, {"\xe2\x80\x99", '\''}, {"\xe2\x80\x9d", '"'}, {"\x1a", 0},
};

// Without a mark, UTF-16 shows in the zero half of its first characters.
static Encoding detect_encoding(const uint8_t *bytes, size_t size)
{
    if (size < 2 || size % 2)
        return ENCODING_UTF8;
    bool has_two = size >= 4;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (has_two && bytes[0] && !bytes[1] && !bytes[3]))
        return ENCODING_UTF16_LE;
    if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (has_two && bytes[1] && !bytes[0] && !bytes[2]))
        return ENCODING_UTF16_BE;
    return ENCODING_UTF8;
}

static char *write_utf8(char *out, uint32_t code)
{
    static const uint8_t LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(LEADS[following] | code >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    return out;
}

static uint32_t utf16_unit(const uint8_t *bytes, Encoding encoding)
{
    return encoding == ENCODING_UTF16_LE ? bytes[0] | bytes[1] << 8 : bytes[1] | bytes[0] << 8;
}

static size_t convert_utf16(const uint8_t *bytes, size_t size, Encoding encoding, char *text)
{
    char *out = text;
    for (size_t at = 0; at < size; at += 2) {
        uint32_t code = utf16_unit(bytes + at, encoding);
        uint32_t next = at + 2 < size ? utf16_unit(bytes + at + 2, encoding) : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        out = write_utf8(out, code);
    }
    return out - text;
}

// The length of the lookalike at `text`, or 1 for any other byte.
static size_t read_plain(const char *text, char *plain)
{
    *plain = *text;
    if (*text >= ' ' && *text <= '~')
        return 1;
    for (size_t i = 0; i < sizeof LOOKALIKES / sizeof *LOOKALIKES; i++) {
        size_t length = strlen(LOOKALIKES[i].typed);
        if (strncmp(text, LOOKALIKES[i].typed, length) == 0) {
            *plain = LOOKALIKES[i].plain;
            return length;
        }
    }
    return 1;
}

static bool normalize(char *text, size_t size, const char *name, Problem *problem)
{
    char *out = text;
    unsigned line = 1;
    for (size_t at = 0; at < size;) {
        if (!text[at])
            return problem_set(problem, "%s:%u: not a text file: it holds a NUL byte", name, line);
        char plain;
        at += read_plain(text + at, &plain);
        if (plain)
            *out++ = plain;
        line += plain == '\n';
    }
    *out = '\0';
    return true;
}

char *text_file_decode(const void *bytes, size_t size, const char *name, Problem *problem)
{
    Encoding encoding = detect_encoding(bytes, size);
    char *text = malloc((encoding == ENCODING_UTF8 ? size : size / 2 * 3) + 1);
    if (!text) {
        problem_set(problem, "%s: out of memory", name);
        return NULL;
    }
    if (encoding == ENCODING_UTF8)
        memcpy(text, bytes, size);
    else
        size = convert_utf16(bytes, size, encoding, text);
    text[size] = '\0';
    if (normalize(text, size, name, problem))
        return text;
    free(text);
    return NULL;
}

// Returns 0 or an error number. The caller frees `bytes` in either case.
static int read_to_end(int descriptor, char **bytes, size_t *size)
{
    for (size_t capacity = 0;;) {
        if (*size == capacity) {
            if (capacity >= TEXT_FILE_MAX_BYTES)
                return EFBIG;
            capacity = capacity ? capacity * 2 : 8192;
            char *grown = realloc(*bytes, capacity);
            if (!grown)
                return ENOMEM;
            *bytes = grown;
        }
        ssize_t count = read(descriptor, *bytes + *size, capacity - *size);
        if (count == 0)
            return 0;
        if (count > 0)
            *size += count;
        else if (errno != EINTR)
            return errno;
    }
}

char *text_file_read_descriptor(int descriptor, const char *name, Problem *problem)
{
    char *bytes = NULL;
    char *text = NULL;
    size_t size = 0;
    int error = read_to_end(descriptor, &bytes, &size);
    if (error)
        problem_set(problem, "%s: %s", name, strerror(error));
    else
        text = text_file_decode(bytes, size, name, problem);
    free(bytes);
    return text;
}

char *text_file_read(const char *path, Problem *problem)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        problem_set(problem, "%s: %s", path, strerror(errno));
        return NULL;
    }
    char *text = text_file_read_descriptor(descriptor, path, problem);
    close(descriptor);
    return text;
}

char *text_file_trim(char *text)
{
    text += ascii_skip_space(text) - text;
    size_t length = strlen(text);
    while (length && ascii_is_space(text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

char *text_file_next_line(char **cursor)
{
    char *line = *cursor;
    if (!*line)
        return NULL;
    char *end = strchr(line, '\n');
    *cursor = end ? end + 1 : line + strlen(line);
    if (end)
        *end = '\0';
    return text_file_trim(line);
}

static bool starts_comment(const char *at, int depth)
{
    return *at == '#' || (at[0] == '/' && at[1] == '/') || (*at == ';' && depth <= 0);
}

char *text_file_strip_nested_comment(char *line, int *depth)
{
    char *at = line;
    for (; *at; at++) {
        if (starts_comment(at, *depth) && (at == line || ascii_is_space(at[-1])))
            break;
        char *closing_quote = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        if (closing_quote)
            at = closing_quote;
        *depth += (*at == '{' || *at == '(') - (*at == '}' || *at == ')');
    }
    while (at > line && (ascii_is_space(at[-1]) || (at[-1] == ';' && *depth <= 0)))
        at--;
    *at = '\0';
    return text_file_trim(line);
}

char *text_file_strip_comment(char *line)
{
    int depth = 0;
    return text_file_strip_nested_comment(line, &depth);
}

char *text_file_unquote(char *text)
{
    text = text_file_trim(text);
    char *closing_quote = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (!closing_quote || closing_quote[1])
        return text;
    *closing_quote = '\0';
    return text_file_trim(text + 1);
}
