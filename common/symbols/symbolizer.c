#include "common/symbols/symbolizer.h"

#include <dwarf.h>
#include <inttypes.h>
#include <string.h>

#include "common/cli/command.h"
#include "common/symbols/debug_info.h"
#include "common/symbols/scoped_name.h"
#include "common/symbols/variables.h"

enum {
    DEEPEST_SCOPE = 512,
    ATTRIBUTE_GNU_DISCRIMINATOR = 0x2136, // missing from dwarf.h
};

struct Symbolizer {
    SymbolSearch *search;
    GHashTable *modules;
    GStringChunk *paths;
};

struct SymbolizerModule {
    Symbolizer *owner;
    char *path;
    char *build_id;
    ElfFingerprint fingerprint;
    ModuleFile *file;
    ModuleFile *symbol_file;
    GArray *symbols; // of ElfFunction, one for each address; NULL until the files are opened
    DebugInfo *debug_info;
    bool tried_debug_info;
    GHashTable *locations;
    GHashTable *scoped_names; // by the address of a DIE
};

static void module_free(void *data)
{
    SymbolizerModule *module = data;
    debug_info_close(module->debug_info);
    module_file_close(module->file);
    module_file_close(module->symbol_file);
    g_clear_pointer(&module->symbols, g_array_unref);
    g_hash_table_unref(module->locations);
    g_hash_table_unref(module->scoped_names);
    g_free(module->path);
    g_free(module->build_id);
    g_free(module);
}

Symbolizer *symbolizer_new(char *const *folders, char *const *files, GError **error)
{
    SymbolSearch *search = symbol_search_new(folders, files, error);
    if (!search)
        return NULL;
    Symbolizer *symbolizer = g_new0(Symbolizer, 1);
    symbolizer->search = search;
    symbolizer->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_free);
    symbolizer->paths = g_string_chunk_new(4096);
    return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
    g_hash_table_unref(symbolizer->modules);
    g_string_chunk_free(symbolizer->paths);
    symbol_search_free(symbolizer->search);
    g_free(symbolizer);
}

SymbolizerModule *symbolizer_build(Symbolizer *symbolizer, const ModuleBuild *build)
{
    ElfFingerprint print = build->fingerprint;
    g_autofree char *key = g_strdup_printf("%s %" PRIx64 " %" PRIx64 " %" PRIx64 " %s",
                                           build->build_id ? build->build_id : "", print.code,
                                           print.names, print.lines, build->path);
    SymbolizerModule *module = g_hash_table_lookup(symbolizer->modules, key);
    if (!module) {
        module = g_new0(SymbolizerModule, 1);
        module->owner = symbolizer;
        module->path = g_strdup(build->path);
        module->build_id = g_strdup(build->build_id);
        module->fingerprint = print;
        module->locations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        module->scoped_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_hash_table_insert(symbolizer->modules, g_steal_pointer(&key), module);
    }
    return module;
}

SymbolizerModule *symbolizer_module(Symbolizer *symbolizer, const char *path, const char *build_id)
{
    return symbolizer_build(symbolizer, &(ModuleBuild){path, .build_id = build_id});
}

static void explain_missing_files(const SymbolizerModule *module)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(ModuleFile) other = module_file_open(module->path, &error);
    if (other && !module->build_id)
        command_message("%s is not the build that was recorded, so its addresses have no names; "
                        "find that build with --symfs",
                        module->path);
    else if (other)
        command_message("%s has build id %s, but %s was recorded; find that build with --symfs",
                        module->path, other->build_id ? other->build_id : "none", module->build_id);
    else
        command_message("%s; its addresses have no names without --symfs", error->message);
}

// Where the section with this code ends, or 0.
static uint64_t section_end(const ModuleFile *file, uint64_t address)
{
    size_t count = 0;
    const Elf64_Shdr *sections = file ? elf_image_sections(file->image, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if ((sections[i].sh_flags & SHF_EXECINSTR) &&
            address - sections[i].sh_addr < sections[i].sh_size)
            return sections[i].sh_addr + sections[i].sh_size;
    return 0;
}

// Keeps the public one of each set of aliases, and lets a symbol with no size reach the next.
static void settle_symbols(SymbolizerModule *module)
{
    GArray *symbols = module->symbols;
    g_array_sort(symbols, module_function_compare);
    ElfFunction *all = (ElfFunction *)symbols->data;
    size_t kept = 0;
    for (size_t i = 0; i < symbols->len; i++) {
        if (kept > 0 && all[kept - 1].address == all[i].address)
            all[kept - 1].size = MAX(all[kept - 1].size, all[i].size);
        else
            all[kept++] = all[i];
    }
    for (size_t i = 0; i < kept; i++) {
        if (all[i].size)
            continue;
        uint64_t end = section_end(module->file, all[i].address)
                           ?: section_end(module->symbol_file, all[i].address);
        end = MIN(end, i + 1 < kept ? all[i + 1].address : UINT64_MAX);
        if (end > all[i].address)
            all[i].size = end - all[i].address;
    }
    g_array_set_size(symbols, kept);
}

static void open_files(SymbolizerModule *module)
{
    SymbolSearch *search = module->owner->search;
    ModuleFile *file = symbol_search_find_module(
        search, &(ModuleBuild){module->path, module->build_id, module->fingerprint});
    module->file = file;
    if (!file || !file->has_dwarf)
        module->symbol_file =
            symbol_search_find_symbols(search, file, file ? file->build_id : module->build_id);
    if (!file && !module->symbol_file)
        explain_missing_files(module);

    module->symbols = g_array_new(false, false, sizeof(ElfFunction));
    ModuleFile *sources[] = {file, module->symbol_file};
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        const GArray *functions = sources[i] ? module_file_functions(sources[i]) : NULL;
        if (functions)
            g_array_append_vals(module->symbols, functions->data, functions->len);
    }
    settle_symbols(module);
}

const char *symbolizer_find_file(SymbolizerModule *module)
{
    if (!module->symbols)
        open_files(module);
    return module->file ? module->file->path : NULL;
}

const ElfFunction *symbolizer_find_symbol(SymbolizerModule *module, uint64_t address)
{
    if (!module->symbols)
        open_files(module);
    const ElfFunction *all = (const ElfFunction *)module->symbols->data;
    size_t low = 0;
    for (size_t high = module->symbols->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address - all[low - 1].address < all[low - 1].size ? &all[low - 1] : NULL;
}

static DebugInfo *debug_info_of(SymbolizerModule *module)
{
    ModuleFile *file = module->symbol_file ? module->symbol_file : module->file;
    if (!module->tried_debug_info && file && file->has_dwarf) {
        g_autoptr(GError) error = NULL;
        module->debug_info = debug_info_open(file, module->owner->search, &error);
        if (error)
            command_message("%s", error->message);
    }
    module->tried_debug_info = true;
    return module->debug_info;
}

char *symbolizer_name_variable(SymbolizerModule *module, uint64_t address)
{
    if (!module->symbols)
        open_files(module);
    const ModuleFile *file = module->symbol_file ? module->symbol_file : module->file;
    return file ? variable_name_at(file, debug_info_of(module), address) : NULL;
}

static const char *source_path(Symbolizer *symbolizer, Dwarf_Die *unit, const char *name)
{
    const char *folder = debug_info_string(unit, DW_AT_comp_dir);
    if (!name || !folder || !g_path_is_absolute(folder))
        return name;
    g_autofree char *path = g_canonicalize_filename(name, folder);
    return g_string_chunk_insert_const(symbolizer->paths, path);
}

static SourceFrame frame_of(SymbolizerModule *module, Dwarf_Die *function)
{
    const char *name = debug_info_linkage_name(function);
    if (!name)
        name = debug_info_string(function, DW_AT_name);
    // gcc gives the code of most lambdas no symbol, and this name tells nobody anything.
    if (g_strcmp0(name, "operator()") == 0) {
        name = g_hash_table_lookup(module->scoped_names, function->addr);
        if (!name)
            g_hash_table_insert(module->scoped_names, function->addr,
                                (void *)(name = scoped_name_of(function)));
    }
    return (SourceFrame){.function = name,
                         .function_line = debug_info_number(function, DW_AT_decl_line)};
}

static void place_at_call(Symbolizer *symbolizer, SourceFrame *frame, Dwarf_Die *unit,
                          Dwarf_Die *call)
{
    Dwarf_Files *files = NULL;
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0) {
        size_t index = debug_info_number(call, DW_AT_call_file);
        frame->file = source_path(symbolizer, unit, dwarf_filesrc(files, index, NULL, NULL));
    }
    frame->line = debug_info_number(call, DW_AT_call_line);
    frame->column = debug_info_number(call, DW_AT_call_column);
    frame->discriminator = debug_info_number(call, ATTRIBUTE_GNU_DISCRIMINATOR);
}

static void place_at_address(Symbolizer *symbolizer, SourceFrame *frame, Dwarf_Die *unit,
                             uint64_t address)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    if (!line)
        return;
    int number = 0, column = 0;
    dwarf_lineno(line, &number);
    dwarf_linecol(line, &column);
    dwarf_linediscriminator(line, &frame->discriminator);
    frame->file = source_path(symbolizer, unit, dwarf_linesrc(line, NULL, NULL));
    frame->line = number;
    frame->column = column;
}

// Moves `scope` to its child that holds the address. A block may lack ranges of its own.
static bool enter_scope(Dwarf_Die *scope, uint64_t address, unsigned depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_SCOPE || dwarf_child(scope, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        Dwarf_Die inner = child;
        if ((tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) ||
            (tag == DW_TAG_lexical_block && enter_scope(&inner, address, depth + 1))) {
            *scope = inner;
            return true;
        }
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

// `frames` starts with one empty frame, and grows at the front.
static void read_frames(SymbolizerModule *module, uint64_t address, GArray *frames)
{
    DebugInfo *info = debug_info_of(module);
    Dwarf_Die unit, scope;
    if (!info || !debug_info_find_unit(info, address, &unit))
        return;
    if (debug_info_find_function(info, address, &scope)) {
        g_array_index(frames, SourceFrame, 0) = frame_of(module, &scope);
        while (frames->len < DEEPEST_SCOPE && enter_scope(&scope, address, 0)) {
            place_at_call(module->owner, &g_array_index(frames, SourceFrame, 0), &unit, &scope);
            SourceFrame inlined = frame_of(module, &scope);
            g_array_prepend_val(frames, inlined);
        }
    }
    place_at_address(module->owner, &g_array_index(frames, SourceFrame, 0), &unit, address);
}

const CodeLocation *symbolizer_locate(SymbolizerModule *module, uint64_t address)
{
    CodeLocation *location = g_hash_table_lookup(module->locations, GSIZE_TO_POINTER(address));
    if (location)
        return location;
    const ElfFunction *symbol = symbolizer_find_symbol(module, address);
    g_autoptr(GArray) frames = g_array_new(false, true, sizeof(SourceFrame));
    g_array_set_size(frames, 1);
    read_frames(module, address, frames);

    location = g_malloc(sizeof *location + frames->len * sizeof(SourceFrame));
    location->symbol = symbol;
    location->frame_count = frames->len;
    memcpy(location->frames, frames->data, frames->len * sizeof(SourceFrame));
    if (symbol)
        location->frames[frames->len - 1].function = symbol->name;
    g_hash_table_insert(module->locations, GSIZE_TO_POINTER(address), location);
    return location;
}
