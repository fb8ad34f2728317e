#include "symbolgen/name_list.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/glob.h"
#include "common/base/text_file.h"
#include "common/cli/command.h"
#include "common/config/config.h"
#include "common/symbols/demangle.h"

struct NameList {
    GPtrArray *entries;
    GPtrArray *globs;
    GHashTable *by_key; // to a GPtrArray of entries
};

static void entry_free(void *data)
{
    ListedName *entry = data;
    g_free(entry->text);
    g_free(entry->place);
    g_free(entry->name);
    g_free(entry->fault);
    g_free(entry);
}

NameList *name_list_new(void)
{
    NameList *list = g_new0(NameList, 1);
    list->entries = g_ptr_array_new_with_free_func(entry_free);
    list->globs = g_ptr_array_new();
    list->by_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    return list;
}

void name_list_free(NameList *list)
{
    g_hash_table_unref(list->by_key);
    g_ptr_array_unref(list->globs);
    g_ptr_array_unref(list->entries);
    g_free(list);
}

const GPtrArray *name_list_entries(const NameList *list)
{
    return list->entries;
}

// A name without what people leave out or space as they like.
static char *make_key(const char *name)
{
    GString *key = g_string_sized_new(strlen(name));
    for (const char *c = name; *c; c++) {
        bool is_note = *c == '[' && (g_str_has_prefix(c, "[abi:") || g_str_has_prefix(c, "[clone"));
        if (is_note && strchr(c, ']'))
            c = strchr(c, ']');
        else if (*c == '(' && g_str_has_prefix(c, "(anonymous namespace)::"))
            c += strlen("(anonymous namespace):");
        else if (!g_ascii_isspace(*c))
            g_string_append_c(key, *c);
    }
    g_string_replace(key, "(void)", "()", 0);
    return g_string_free(key, false);
}

static void add_key(NameList *list, ListedName *entry, const char *name)
{
    g_autofree char *key = make_key(name);
    GPtrArray *entries = g_hash_table_lookup(list->by_key, key);
    if (!entries) {
        entries = g_ptr_array_new();
        g_hash_table_insert(list->by_key, g_steal_pointer(&key), entries);
    }
    g_ptr_array_add(entries, entry);
}

static bool is_name_character(char c)
{
    return g_ascii_isalnum(c) || (c & 0x80) || strchr("_.$:~", c);
}

// Fills in the name of a line with parameters. A C++ signature with no return type has none.
static void read_declaration(ListedName *entry)
{
    const char *end = strchr(entry->text, '(');
    while (end > entry->text && end[-1] == ' ')
        end--;
    const char *start = end;
    while (start > entry->text && is_name_character(start[-1]))
        start--;
    if (start == entry->text)
        return;

    g_autofree char *line = g_strconcat("function = ", entry->text, NULL);
    Problem problem;
    Config *config = config_parse(line, "", NULL, &problem);
    entry->is_prototype =
        config && config->group_count == 1 && config->groups->functions->prototype;
    if (entry->is_prototype) {
        entry->name = g_strdup(config->groups->functions->name);
    } else if (start < end) {
        const char *cause = config ? NULL : strstr(problem.message, ": ");
        entry->name = g_strndup(start, end - start);
        entry->fault = g_strdup(cause ? cause + 2 : "it is not a prototype");
    }
    if (config)
        config_free(config);
}

// Takes what `nm -D` and a configuration put around a name.
static char *strip_decoration(char *line)
{
    if (g_ascii_strncasecmp(line, "function", strlen("function")) == 0) {
        char *rest = line + strlen("function");
        rest += strspn(rest, " \t");
        if (*rest == '=')
            line = text_file_unquote(text_file_trim(rest + 1));
    }
    if (!strpbrk(line, "( ") && line[0] != '@')
        line[strcspn(line, "@")] = '\0';
    return line;
}

static void add_line(NameList *list, const char *text, char *place)
{
    ListedName *entry = g_new0(ListedName, 1);
    entry->text = g_strdup(text);
    entry->place = place;
    g_ptr_array_add(list->entries, entry);
    add_key(list, entry, text);
    if (strchr(text, '('))
        read_declaration(entry);
    else if (strpbrk(text, "*?[") && !strstr(text, "operator") && !strchr(text, '<'))
        g_ptr_array_add(list->globs, entry);
    if (entry->name)
        add_key(list, entry, entry->name);
    else
        entry->name = g_strdup(text);
}

void name_list_add(NameList *list, const char *text, const char *place)
{
    add_line(list, text, g_strdup(place));
}

bool name_list_read(NameList *list, const char *path, GError **error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "standard input" : path;
    Problem problem;
    g_autofree char *text = is_stdin ? text_file_read_descriptor(STDIN_FILENO, name, &problem)
                                     : text_file_read(path, &problem);
    if (!text)
        return command_fail(error, "%s", problem.message);
    size_t count_before = list->entries->len;
    unsigned number = 1;
    for (char *cursor = text, *line; (line = text_file_next_line(&cursor)); number++) {
        line = strip_decoration(text_file_unquote(text_file_strip_comment(line)));
        if (*line)
            add_line(list, line, g_strdup_printf("%s:%u", name, number));
    }
    return list->entries->len > count_before || command_fail(error, "%s lists no function", name);
}

static void take(ListedName *entry, const ListedName **best)
{
    entry->was_found = true;
    if (!*best || (entry->is_prototype && !(*best)->is_prototype))
        *best = entry;
}

static void look_up(const NameList *list, const char *key, const ListedName **best)
{
    const GPtrArray *entries = g_hash_table_lookup(list->by_key, key);
    for (size_t i = 0; entries && i < entries->len; i++)
        take(entries->pdata[i], best);
}

static void drop_template_arguments(char *name)
{
    char *kept = name;
    int depth = 0;
    for (const char *c = name; *c; c++) {
        depth += *c == '<';
        if (depth == 0)
            *kept++ = *c;
        depth -= *c == '>' && depth > 0;
    }
    // The `<` of an operator opens nothing.
    *(depth == 0 ? kept : name) = '\0';
}

// "void ns::f<int>(int) const" is also meant without `const`, without its return type, by its
// name alone, and by that without template arguments.
static void look_up_demangled(const NameList *list, const char *demangled, const char *name,
                              const ListedName **best)
{
    g_autofree char *whole = make_key(demangled);
    g_autofree char *bare = make_key(name);
    const char *without_result = strstr(whole, bare);
    for (int pass = 0; pass < 2; pass++) {
        look_up(list, whole, best);
        if (without_result)
            look_up(list, without_result, best);
        if (!g_str_has_suffix(whole, ")const"))
            break;
        whole[strlen(whole) - strlen("const")] = '\0';
    }
    look_up(list, bare, best);
    drop_template_arguments(bare);
    look_up(list, bare, best);
}

const ListedName *name_list_match(NameList *list, const char *symbol, const char *demangled)
{
    if (list->entries->len == 0)
        return NULL;
    const ListedName *best = NULL;
    look_up(list, symbol, &best);
    // The optimiser's copies, such as f.isra.0, may be all that is left of f.
    g_autofree char *original = g_strndup(symbol, strcspn(symbol, "."));
    look_up(list, original, &best);
    g_autofree char *name = demangled ? demangle_name_only(symbol) : NULL;
    if (name) {
        look_up_demangled(list, demangled, name, &best);
    } else {
        g_autofree char *called = g_strconcat(original, "()", NULL);
        look_up(list, called, &best);
    }
    for (size_t i = 0; i < list->globs->len; i++) {
        ListedName *entry = list->globs->pdata[i];
        if (glob_matches(entry->text, symbol) || (name && glob_matches(entry->text, name)))
            take(entry, &best);
    }
    return best;
}
