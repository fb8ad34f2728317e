#include "common/symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "common/cli/command.h"

enum { DEEPEST_NESTING = 256 };

typedef struct {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
} Range;

struct DebugInfo {
    Dwarf *dwarf;
    Dwarf *shared;
    ModuleFile *shared_file;
    GArray *units;         // of Range, sorted
    GHashTable *functions; // a unit's Dwarf_CU to its functions, in the same form
};

static void add_ranges(GArray *ranges, Dwarf_Die *die)
{
    Range range = {.die = *die};
    Dwarf_Addr base = 0;
    // Linkers move code that they discard to address 0.
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
        if (range.start != 0 && range.start < range.end)
            g_array_append_val(ranges, range);
}

static int compare_ranges(const void *a, const void *b)
{
    const Range *x = a, *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

// Of several with one start it takes the first. Each unit that used an inline function describes
// the one copy that the linker kept, and that copy is the first unit's.
static bool find_range(const GArray *ranges, uint64_t address, Dwarf_Die *die)
{
    const Range *all = (const Range *)ranges->data;
    size_t low = 0;
    for (size_t high = ranges->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = false;
    for (size_t i = low; i > 0 && all[i - 1].start == all[low - 1].start; i--) {
        if (address < all[i - 1].end) {
            *die = all[i - 1].die;
            found = true;
        }
    }
    return found;
}

// libdw would open the linked path by itself, but would not check its build id.
static bool attach_shared_part(DebugInfo *info, const ModuleFile *file, SymbolSearch *search,
                               GError **error)
{
    const char *link = NULL;
    const void *id = NULL;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &link, &id);
    if (id_size <= 0)
        return true;
    g_autofree char *build_id = module_format_build_id(id, id_size);
    info->shared_file = symbol_search_find_shared(search, file, link, build_id);
    if (info->shared_file)
        info->shared = dwarf_begin_elf(info->shared_file->elf, DWARF_C_READ, NULL);
    if (!info->shared)
        return command_fail(error, "the DWARF of %s needs %s with build id %s, which was not found",
                            file->path, link, build_id);
    dwarf_setalt(info->dwarf, info->shared);
    return true;
}

DebugInfo *debug_info_open(ModuleFile *file, SymbolSearch *search, GError **error)
{
    DebugInfo *info = g_new0(DebugInfo, 1);
    info->units = g_array_new(false, false, sizeof(Range));
    info->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    info->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!info->dwarf)
        command_fail(error, "cannot read the DWARF of %s: %s", file->path, dwarf_errmsg(-1));
    if (!info->dwarf || !attach_shared_part(info, file, search, error)) {
        debug_info_close(info);
        return NULL;
    }
    Dwarf_Die unit;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;)
        if (unit.addr)
            add_ranges(info->units, &unit);
    g_array_sort(info->units, compare_ranges);
    return info;
}

void debug_info_close(DebugInfo *info)
{
    if (!info)
        return;
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    module_file_close(info->shared_file);
    g_array_unref(info->units);
    g_hash_table_unref(info->functions);
    g_free(info);
}

Dwarf *debug_info_dwarf(const DebugInfo *info)
{
    return info->dwarf;
}

bool debug_info_find_unit(DebugInfo *info, uint64_t address, Dwarf_Die *unit)
{
    return find_range(info->units, address, unit);
}

// Functions nest in namespaces, in classes and, as lambdas do, in other functions.
static void add_functions(GArray *ranges, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram)
            add_ranges(ranges, &child);
        if (tag != DW_TAG_inlined_subroutine)
            add_functions(ranges, &child, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

bool debug_info_find_function(DebugInfo *info, uint64_t address, Dwarf_Die *function)
{
    Dwarf_Die unit;
    if (!debug_info_find_unit(info, address, &unit))
        return false;
    GArray *ranges = g_hash_table_lookup(info->functions, unit.cu);
    if (!ranges) {
        ranges = g_array_new(false, false, sizeof(Range));
        g_hash_table_insert(info->functions, unit.cu, ranges);
        uint8_t type = 0;
        Dwarf_Die split = {0};
        dwarf_cu_info(unit.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
        add_functions(ranges, type == DW_UT_skeleton && split.addr ? &split : &unit, 0);
        g_array_sort(ranges, compare_ranges);
    }
    return find_range(ranges, address, function);
}

const char *debug_info_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

uint64_t debug_info_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number) == 0 ? number : 0;
}

const char *debug_info_linkage_name(Dwarf_Die *die)
{
    return debug_info_string(die, DW_AT_linkage_name)
               ?: debug_info_string(die, DW_AT_MIPS_linkage_name);
}

// dwarf_decl_file takes file 0 for none, but in DWARF 5 that is the unit's own.
char *debug_info_source_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    Dwarf_Half version;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    const char *name = dwarf_filesrc(files, index, NULL, NULL);
    const char *folder = debug_info_string(&unit, DW_AT_comp_dir);
    return name ? g_canonicalize_filename(name, folder && *folder == '/' ? folder : "/") : NULL;
}
