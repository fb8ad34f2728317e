// What functions are called, and which of them a name means. See recording.h.
#include <inttypes.h>

#include "analyzer/model/recording.h"
#include "common/base/address_name.h"
#include "common/cli/command.h"
#include "common/cli/nearest.h"
#include "common/symbols/demangle.h"
#include "common/symbols/name_match.h"

void function_use(Function *function)
{
    if (!function->is_used)
        g_ptr_array_add(function->recording->newly_used, function);
    function->is_used = true;
}

static ShortNames *short_names_of(const Recording *recording)
{
    GPtrArray *pending = recording->newly_used;
    for (size_t i = 0; i < pending->len; i++)
        short_names_add(recording->short_names, ((const Function *)pending->pdata[i])->name);
    g_ptr_array_set_size(pending, 0);
    return recording->short_names;
}

void recording_announce_symbol(const Recording *recording, const char *symbol)
{
    if (recording->name_style >= NAMES_FULL)
        short_names_add(recording->short_names, symbol);
}

const char *recording_label(const Recording *recording, const char *symbol)
{
    if (recording->name_style == NAMES_MANGLED)
        return symbol;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new((GMutex *)&recording->naming);
    if (recording->name_style == NAMES_DEMANGLED)
        return short_names_get_demangled(recording->short_names, symbol);
    return recording->name_style == NAMES_SHORT
               ? short_names_get(short_names_of(recording), symbol)
               : short_names_get_full(short_names_of(recording), symbol);
}

const char *function_demangled(const Function *function)
{
    if (!function->demangled)
        ((Function *)function)->demangled = demangle_or_copy(function->name);
    return function->demangled;
}

const char *function_label(const Function *function)
{
    const Recording *recording = function->recording;
    if (recording->name_style == NAMES_DEMANGLED)
        return function_demangled(function);
    if (!function->label)
        ((Function *)function)->label = recording_label(recording, function->name);
    return function->label;
}

const char *function_module_name(const Function *function)
{
    return function->module ? function->module->name : "";
}

const char *function_title(const Function *function)
{
    if (function->title)
        return function->title;
    bool in_other_module = false;
    bool in_same_module = false;
    const Function *other = g_hash_table_lookup(function->recording->by_name, function->name);
    for (; other; other = other->namesake) {
        if (other != function && other->is_used) {
            bool is_same = modules_are_builds_of_one(other->module, function->module);
            in_other_module |= !is_same;
            in_same_module |= is_same;
        }
    }
    GString *title = g_string_new(function_label(function));
    if (in_same_module)
        g_string_append_printf(title, "@0x%" PRIx64, function->address);
    if (in_other_module && function->module)
        g_string_append_printf(title, " [%s]", function->module->name);
    return ((Function *)function)->title = g_string_free(title, false);
}

char *function_lasting_title(const Function *function)
{
    return function->ordinal
               ? g_strdup_printf("%s@0x%" PRIx64, function_label(function), function->address)
               : g_strdup(function_label(function));
}

// A name that one view printed may be given to another, which has another style.
static bool is_shown_as(const Function *function, const char *name)
{
    if (strcmp(function_title(function), name) == 0)
        return true;
    // A bare `f` means all its overloads, even if one of them is shown as that.
    ShortNames *names = strpbrk(name, "(<[") ? short_names_of(function->recording) : NULL;
    return names && (!strcmp(short_names_get(names, function->name), name) ||
                     !strcmp(short_names_get_full(names, function->name), name));
}

static bool check_unambiguous(const char *name, const GPtrArray *functions, GError **error)
{
    g_autoptr(GPtrArray) symbols = g_ptr_array_new();
    for (size_t i = 0; i < functions->len; i++)
        g_ptr_array_add(symbols, ((const Function *)functions->pdata[i])->name);
    g_autofree char *ambiguity = name_describe_ambiguity(name, symbols);
    return !ambiguity || command_fail(error, "%s", ambiguity);
}

// "libfoo.so.1+0x1230" also fits a function that has a symbol, and one in libfoo.so.1.2.
static bool is_at(const Function *function, const char *text)
{
    AddressName name;
    if (!function->module || !address_name_parse(text, &name) || name.address != function->address)
        return false;
    const char *module = function->module->name;
    return address_name_is_in(&name, function->module->path) ||
           (strncmp(module, name.module, name.module_length) == 0 &&
            module[name.module_length] == '.');
}

GPtrArray *recording_find_functions(const Recording *recording, const char *name, GError **error)
{
    g_autoptr(NameSet) names = name_set_new();
    name_set_add(names, name, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    NameFit best = NAME_FIT_PARTIAL;
    for (size_t i = 0; i < recording->functions->len; i++) {
        Function *function = recording->functions->pdata[i];
        if (!function->is_used)
            continue;
        NameFit fit =
            is_shown_as(function, name) || is_at(function, name)
                ? NAME_FIT_EXACT
                : name_set_match(names, function->name, function_demangled(function), NULL, NULL);
        if (fit > best) {
            best = fit;
            g_ptr_array_set_size(found, 0);
        }
        if (fit == best)
            g_ptr_array_add(found, function);
    }
    if (best == NAME_FIT_PARTIAL && !check_unambiguous(name, found, error))
        return NULL;
    if (found->len)
        return g_steal_pointer(&found);

    g_autoptr(Nearest) nearest = nearest_new(name);
    bool is_spelled_right = false; // it has a hook
    for (size_t i = 0; i < recording->functions->len; i++) {
        const Function *function = recording->functions->pdata[i];
        is_spelled_right |= g_str_equal(function->name, name);
        if (function->is_used)
            nearest_offer(nearest,
                          g_str_has_prefix(name, "_Z")
                              ? function->name
                              : short_names_get(short_names_of(recording), function->name));
    }
    g_autofree char *hint = is_spelled_right ? g_strdup("") : nearest_hint(nearest);
    command_fail(error, "%s no call of '%s'%s",
                 recording->is_partly_surveyed ? "the selected threads have" : "the recording has",
                 name, hint);
    return NULL;
}
