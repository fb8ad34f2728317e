#include "launcher/drain/hook_names.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/format/files.h"
#include "common/format/hook_list.h"

// A server's children come and go, so some lists stay for a while when nobody uses them.
enum { RECENT_LISTS = 8, DEEPEST_INHERITANCE = 1000, LONGEST_LINE = 1 << 22 };

struct HookLists {
    Output *output;
    GHashTable *by_number;
    HookNames *recent[RECENT_LISTS];
    unsigned made;
};

typedef struct {
    uint64_t offset; // of its line
    char text[];
} Name;

struct HookNames {
    HookLists *lists;
    uint32_t number;
    unsigned references;
    GString *text;     // the lines that have been read
    GHashTable *by_id; // of Name
    uint32_t parent_number;
    uint64_t inherited_size;
    HookNames *parent; // NULL until it is needed
};

HookLists *hook_lists_new(Output *output)
{
    HookLists *lists = g_new0(HookLists, 1);
    lists->output = output;
    lists->by_number = g_hash_table_new(NULL, NULL);
    return lists;
}

void hook_lists_free(HookLists *lists)
{
    for (size_t i = 0; i < RECENT_LISTS; i++)
        hook_names_unref(lists->recent[i]);
    g_hash_table_unref(lists->by_number);
    g_free(lists);
}

HookNames *hook_names_obtain(HookLists *lists, uint32_t number)
{
    HookNames *names = g_hash_table_lookup(lists->by_number, GUINT_TO_POINTER(number));
    if (!names) {
        names = g_new(HookNames, 1);
        *names = (HookNames){lists, number, .references = 1, .text = g_string_new(NULL),
                             .by_id = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
        g_hash_table_insert(lists->by_number, GUINT_TO_POINTER(number), names);
        HookNames **oldest = &lists->recent[lists->made++ % RECENT_LISTS];
        hook_names_unref(*oldest);
        *oldest = names;
    }
    names->references++;
    return names;
}

void hook_names_unref(HookNames *names)
{
    while (names && !--names->references) {
        HookNames *parent = names->parent;
        g_hash_table_remove(names->lists->by_number, GUINT_TO_POINTER(names->number));
        g_hash_table_unref(names->by_id);
        g_string_free(names->text, true);
        g_free(names);
        names = parent;
    }
}

static Name *unescape(const char *text, size_t length)
{
    Name *name = g_malloc(sizeof *name + length + 1);
    char *out = name->text;
    for (const char *end = text + length; text < end; text++) {
        uint8_t byte = *text;
        if (byte == '\\' && end - text > 3 && g_ascii_isxdigit(text[2]) &&
            g_ascii_isxdigit(text[3])) {
            byte = 16 * g_ascii_xdigit_value(text[2]) + g_ascii_xdigit_value(text[3]);
            text += 3;
        }
        *out++ = (char)(byte <= ' ' ? '?' : byte);
    }
    *out = '\0';
    return name;
}

static void read_function(HookNames *names, const char *fields)
{
    enum { FIELDS_BEFORE_NAME = 4 };
    void *id = GUINT_TO_POINTER(g_ascii_strtoull(fields, NULL, 10));
    for (int i = 0; i < FIELDS_BEFORE_NAME; i++)
        if (!(fields = strchr(fields, ' ')) || !*++fields)
            return;
    // Later lines are aliases.
    if (g_hash_table_contains(names->by_id, id))
        return;
    Name *name = unescape(fields, strcspn(fields, " \n"));
    name->offset = names->text->len;
    g_hash_table_insert(names->by_id, id, name);
}

static void read_line(HookNames *names, char *line)
{
    if (g_str_has_prefix(line, HOOK_LIST_FUNCTION " ")) {
        read_function(names, line + sizeof HOOK_LIST_FUNCTION);
    } else if (g_str_has_prefix(line, HOOK_LIST_INHERIT " ") && !names->parent_number) {
        uint64_t parent = g_ascii_strtoull(line + sizeof HOOK_LIST_INHERIT, &line, 10);
        // A parent's list is the older one, so there is no cycle.
        names->parent_number = parent < names->number ? parent : 0;
        names->inherited_size = g_ascii_strtoull(line, NULL, 10);
    }
}

static void read_new_lines(HookNames *names)
{
    int descriptor =
        output_open_to_read(names->lists->output, FILE_HOOK_LIST_PREFIX, names->number);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
    if (!file) {
        if (descriptor >= 0)
            close(descriptor);
        return;
    }
    g_autofree char *line = g_malloc(LONGEST_LINE);
    bool is_there = fseeko(file, (off_t)names->text->len, SEEK_SET) == 0;
    while (is_there && fgets(line, LONGEST_LINE, file) && g_str_has_suffix(line, "\n")) {
        read_line(names, line);
        g_string_append(names->text, line);
    }
    fclose(file);
}

static HookNames *obtain_parent(HookNames *names)
{
    if (names->parent_number && !names->parent)
        names->parent = hook_names_obtain(names->lists, names->parent_number);
    return names->parent;
}

void hook_names_keep_whole(HookNames *names)
{
    for (int depth = 0; names && depth < DEEPEST_INHERITANCE; depth++) {
        int descriptor =
            output_open_to_update(names->lists->output, FILE_HOOK_LIST_PREFIX, names->number);
        if (descriptor < 0)
            return;
        const GString *text = names->text;
        off_t size = lseek(descriptor, 0, SEEK_END);
        bool is_whole = size >= (off_t)text->len ||
                        pwrite(descriptor, text->str, text->len, 0) == (ssize_t)text->len;
        close(descriptor);
        if (is_whole && size > (off_t)text->len)
            read_new_lines(names);
        names = obtain_parent(names);
    }
}

const char *hook_names_find(HookNames *names, uint32_t function, uint32_t *list)
{
    uint64_t size = UINT64_MAX;
    for (int depth = 0; names && depth < DEEPEST_INHERITANCE; depth++) {
        if (!g_hash_table_contains(names->by_id, GUINT_TO_POINTER(function)) &&
            names->text->len < size)
            read_new_lines(names);
        const Name *name = g_hash_table_lookup(names->by_id, GUINT_TO_POINTER(function));
        if (name && name->offset < size) {
            *list = names->number;
            return name->text;
        }
        size = names->inherited_size;
        names = obtain_parent(names);
    }
    return NULL;
}
