#include "common/symbols/scoped_name.h"

#include <dwarf.h>
#include <string.h>

#include "common/symbols/debug_info.h"
#include "common/symbols/short_names.h"

// Bounds what damaged references can cost.
enum { MOST_STEPS = 16 };

static Dwarf_Die find_declaration(Dwarf_Die die)
{
    for (size_t i = 0; i < MOST_STEPS; i++) {
        Dwarf_Attribute link;
        Dwarf_Die next;
        if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &link)
                                   ?: dwarf_attr(&die, DW_AT_specification, &link),
                               &next))
            break;
        die = next;
    }
    return die;
}

// DIEs have no link to their parents. But children follow their parent, so the way down from the
// unit leads through the last child that does not lie behind `die`. It passes over blocks.
static bool find_parent(Dwarf_Die *die, Dwarf_Die *parent)
{
    Dwarf_Die at, next;
    if (!dwarf_diecu(die, &at, NULL, NULL))
        return false;
    for (bool has_parent = false; dwarf_child(&at, &at) == 0;) {
        while (dwarf_siblingof(&at, &next) == 0 && next.addr <= die->addr)
            at = next;
        if (at.addr == die->addr)
            return has_parent;
        if (dwarf_tag(&at) != DW_TAG_lexical_block) {
            *parent = at;
            has_parent = true;
        }
    }
    return false;
}

// Without template arguments. A lambda's class has no name, or one in angle brackets.
static char *name_alone(Dwarf_Die *die)
{
    const char *name = debug_info_string(die, DW_AT_name);
    return name && *name != '<' ? g_strndup(name, strcspn(name, "<")) : NULL;
}

char *scoped_name_of(Dwarf_Die *function)
{
    g_autoptr(GString) path = g_string_new(NULL);
    Dwarf_Die die = *function, parent;
    for (size_t i = 0; i < MOST_STEPS; i++, die = parent) {
        const char *symbol =
            dwarf_tag(&die) == DW_TAG_subprogram ? debug_info_linkage_name(&die) : NULL;
        g_autofree char *word = symbol ? short_name_of(symbol) : name_alone(&die);
        die = find_declaration(die);
        bool has_parent = !symbol && find_parent(&die, &parent);
        g_autofree char *scope = has_parent ? name_alone(&parent) : NULL;
        bool is_lambda = has_parent && !scope && g_strcmp0(word, "operator()") == 0 &&
                         dwarf_tag(&parent) != DW_TAG_namespace;
        if (word)
            g_string_prepend(g_string_prepend(path, path->len ? "::" : ""),
                             is_lambda ? "lambda" : word);
        if (!has_parent)
            break;
    }
    return g_strdup(path->str);
}
