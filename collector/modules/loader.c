#include "collector/modules/loader.h"

#include <string.h>

#include "collector/modules/code.h"
#include "collector/modules/instrument.h"
#include "collector/modules/link_maps.h"
#include "collector/modules/matching.h"
#include "collector/modules/points.h"
#include "collector/modules/probing.h"
#include "collector/modules/system_calls.h"
#include "collector/output/hook_list.h"
#include "collector/output/ledger.h"
#include "collector/output/listed_addresses.h"
#include "collector/output/session.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/lifecycle.h"
#include "collector/system/message.h"
#include "collector/system/names.h"
#include "collector/system/pages.h"
#include "collector/system/vdso.h"
#include "collector/trace/callers.h"
#include "collector/trace/site.h"

static struct {
    Module *modules;
    uint32_t last_id;
    bool is_running; // whether other threads may be in the modules that are being added
    bool is_crowded; // the recording, when the modules that are being added were found
} loader;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that is being declared
#define FOR_EACH_MAP(map)                                                                          \
    LinkMapList list;                                                                              \
    for (size_t index = 0; link_maps_list(index, &list); index++)                                  \
        for (const struct link_map *map = list.first; map; map = map->l_next)
// NOLINTEND(bugprone-macro-parentheses)

uintptr_t loader_notice_address(void)
{
    return link_maps_notice_address();
}

const Module *loader_modules(void)
{
    return loader.modules;
}

const char *loader_own_path(void)
{
    const struct link_map *map = _r_debug.r_map;
    while (map && map->l_ld != _DYNAMIC)
        map = map->l_next;
    return map ? map->l_name : NULL;
}

static Module *find_loaded(const struct link_map *map)
{
    Module *module = loader.modules;
    while (module && module->map != map)
        module = module->next;
    return module;
}

static Module *remember(Module found)
{
    Module *module = loader.modules;
    while (module && (module->map || !module_is_same_file(module, &found)))
        module = module->next;
    if (module) {
        free(found.path);
        found.path = module->path;
        free(module->loaded_as);
    } else if ((module = malloc(sizeof *module))) {
        *module = (Module){.id = ++loader.last_id, .hooks = &table_empty, .next = loader.modules};
        loader.modules = module;
    } else {
        free(found.path);
        free(found.loaded_as);
        return NULL;
    }
    found.id = module->id;
    found.hash = name_hash(found.path) + name_hash(found.build_id) + found.fingerprint.code;
    found.hooks = module->hooks;
    found.is_listed = module->is_listed;
    found.listed_start = module->listed_start;
    found.next = module->next;
    *module = found;
    return module;
}

// The vDSO has no file, and the loader has a stand-in in each further namespace.
static bool has_own_file(const struct link_map *map)
{
    for (const Module *module = loader.modules; module; module = module->next)
        if (module->map && module->dynamic == map->l_ld)
            return false;
    return map->l_ld && (map->l_name[0] ? !module_is_vdso(map) : !map->l_prev);
}

static void forget(Module *module)
{
    size_t position = 0;
    for (Hook *hook; (hook = table_next(module->hooks, &position));) {
        hook->route = NULL;
        hook->is_patched = false;
    }
    probing_forget(module);
    points_forget(module);
    code_forget(module);
    callers_remove(module);
    listed_addresses_unset(module->start);
    module->map = NULL;
}

static bool is_taken(uint64_t start, uint64_t size)
{
    for (const Module *other = loader.modules; other; other = other->next)
        if (other->listed_start && other->listed_start < start + size &&
            start < other->listed_start + (other->end - other->start))
            return true;
    return false;
}

// A module with no bias lies at the same place in every run.
static uint64_t choose_listed_start(const Module *module)
{
    uint64_t hash = module->hash;
    uint64_t start = loader.is_crowded && module->bias ? 0 : module->start;
    while (!start || is_taken(start, module->end - module->start))
        start = listed_addresses_invent(hash++);
    return start;
}

static void list_module(Module *module)
{
    uint64_t start = module->listed_start = choose_listed_start(module);
    uint64_t shift = start - module->start;
    if (module->fingerprint.code)
        hook_list_add_fingerprint(module->id, module->fingerprint);
    hook_list_add_module(module->id, module->bias + shift, start, module->end + shift,
                         *module->build_id ? module->build_id : NULL, module->path);
}

// It has no line, but journals and waits say where it is.
static void place_vdso(void)
{
    size_t size;
    uintptr_t start = (uintptr_t)vdso_find(&size);
    if (start)
        listed_addresses_set(start, start + page_ceiling(size),
                             loader.is_crowded ? listed_addresses_invent(0) : start);
}

static void take_up(Module *module, ElfImage *image, InstrumentRound round)
{
    callers_add(module, module->start, module->end, true);
    if (!module->listed_start)
        list_module(module);
    listed_addresses_set(module->start, module->end, module->listed_start);
    if (module->lacks_file && module->dynamic != _DYNAMIC && !session_mark(MARK_TOLD, module->path))
        message_problem("the file of %s has been replaced or is out of the process's reach; "
                        "only the functions that it exports can be found by name",
                        module->path);
    module->is_running = loader.is_running;
    if (module->dynamic != _DYNAMIC) {
        instrument_module(module, image, round, NULL);
        points_set(module, image);
        system_calls_probe(module, image);
    }
    module->is_running = false;
}

static void add(const struct link_map *map, bool is_relocated)
{
    Module found;
    Problem problem;
    bool has_file = has_own_file(map);
    ModuleAge age = loader.is_running ? MODULE_LOADED_EARLIER : MODULE_JUST_LOADED;
    ElfImage *image = has_file ? module_open(map, age, &found, &problem) : NULL;
    if (!image) {
        if (has_file && !session_mark(MARK_TOLD, map->l_name))
            message_problem("%s; its functions are not traced", problem.message);
        found = (Module){.map = map, .path = strdup(map->l_name)};
    }
    Module *module = found.path ? remember(found) : NULL;
    if (module && image)
        take_up(module, image, is_relocated ? INSTRUMENT_ALL : INSTRUMENT_DIRECT);
    if (image)
        elf_image_close(image);
}

// A module of an earlier recording keeps its gates, unless another file has taken its place.
static void add_again(Module *module)
{
    Module found;
    Problem problem;
    ElfImage *image =
        module->dynamic ? module_open(module->map, MODULE_LOADED_EARLIER, &found, &problem) : NULL;
    if (!image) {
        if (module->dynamic)
            message_problem("%s; its functions are not traced", problem.message);
        return;
    }
    if (module_is_same_build(module, &found)) {
        module->lacks_file = found.lacks_file;
        take_up(module, image, INSTRUMENT_ALL);
    } else {
        // A breakpoint makes a copy from memory differ too, and then calls may be in the gates.
        if (module->lacks_file || found.lacks_file)
            module->regions.count = 0;
        forget(module);
    }
    free(found.path);
    free(found.loaded_as);
    elf_image_close(image);
}

void loader_flush_hook_list(void)
{
    // A ledger names its hook list, and a forked child gets its own when it has something to add.
    if (ledger_header() || session_is_ours() || matching_has_found_any())
        ledger_flush_hook_list();
}

static void finish_changes(void)
{
    loader_flush_hook_list();
    lifecycle_modules_changed();
}

// The loader reuses the memory of a link map.
static bool is_still(const Module *module, const struct link_map *map)
{
    return !module->dynamic || (module->dynamic == map->l_ld && module->bias == map->l_addr);
}

Module *loader_catch_up(void)
{
    for (Module *module = loader.modules; module; module = module->next)
        module->is_seen = false;
    FOR_EACH_MAP (map) {
        Module *module = find_loaded(map);
        if (module)
            module->is_seen = is_still(module, map);
    }
    for (Module *module = loader.modules; module; module = module->next) {
        if (!module->map || module->is_seen)
            continue;
        forget(module);
        sites_retire(module->start, module->end);
    }
    return loader.modules;
}

static void add_new(bool are_relocated)
{
    FOR_EACH_MAP (map)
        if (!find_loaded(map))
            add(map, are_relocated);
}

void loader_start(bool is_running)
{
    loader.is_running = is_running;
    loader.is_crowded = session_is_crowded();
    place_vdso();
    for (Module *module = loader_catch_up(); module; module = module->next) {
        module->is_listed = module->awaits_relocation = false;
        module->listed_start = 0;
    }
    for (Module *module = loader.modules; module; module = module->next)
        if (module->map)
            add_again(module);
    add_new(true);
    loader.is_running = false;
    matching_list_spans();
    if (session_is_ours()) {
        matching_list_missing();
        points_list_missing();
    }
    finish_changes();
}

void loader_hook_added(Hooks *added)
{
    for (Module *module = loader_catch_up(); module; module = module->next) {
        if (!module->map || !module->dynamic || module->dynamic == _DYNAMIC)
            continue;
        ElfImage *image = module_reopen(module);
        if (!image) {
            message_problem("%s is out of reach; none of its functions is added", module->path);
            continue;
        }
        module->is_running = true;
        instrument_module(module, image, INSTRUMENT_ADDED, added);
        module->is_running = false;
        elf_image_close(image);
    }
    matching_list_spans();
    matching_list_missing();
    finish_changes();
}

static void take_notice(void *unused)
{
    (void)unused;
    if (!hooks_are_armed)
        return;
    loader.is_crowded = session_is_crowded();
    loader_catch_up();
    add_new(false);
    finish_changes();
}

static void on_notice(ArchRegisters *registers)
{
    (void)registers;
    LinkMapList list;
    for (size_t index = 0; link_maps_list(index, &list); index++)
        if (list.is_changing)
            return;
    guard_run_isolated(take_notice, NULL);
}

const Listener loader_notice_listener = {.on_enter = on_notice};

// dlopen relocates all that it has loaded before it initialises any of it.
static void instrument_indirect_functions(void *unused)
{
    (void)unused;
    if (!hooks_are_armed)
        return;
    for (Module *module = loader.modules; module; module = module->next) {
        ElfImage *image = module->map && module->awaits_relocation ? module_reopen(module) : NULL;
        module->awaits_relocation = false;
        if (image) {
            instrument_module(module, image, INSTRUMENT_INDIRECT, NULL);
            elf_image_close(image);
        }
    }
    finish_changes();
}

static void on_relocated(ArchRegisters *registers)
{
    (void)registers;
    guard_run_isolated(instrument_indirect_functions, NULL);
}

const Listener loader_relocated_listener = {.on_enter = on_relocated};
