#include "symbolgen/libraries.h"

#include <stdlib.h>
#include <string.h>

#define CACHE_PATH "/etc/ld.so.cache"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"

typedef struct {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t entry_count;
    uint32_t unused[6];
} CacheHeader;

typedef struct {
    int32_t flags;
    uint32_t name; // these two are offsets from the header
    uint32_t path;
    uint32_t unused;
    uint64_t hardware;
} CacheEntry;

struct LibraryFinder {
    char *sysroot;
    char *cache; // ends with an added NUL
    size_t cache_size;
    uint16_t host_machine;
};

// The paths at which one library may be, in the loader's order.
typedef struct {
    const LibraryFinder *finder;
    const char *name;
    const char *cpu;
    GPtrArray *paths;
} Candidates;

LibraryFinder *library_finder_new(const char *sysroot)
{
    LibraryFinder *finder = g_new0(LibraryFinder, 1);
    finder->sysroot = g_strdup(sysroot ? sysroot : "");
    g_autofree char *path = g_strconcat(finder->sysroot, CACHE_PATH, NULL);
    g_file_get_contents(path, &finder->cache, &finder->cache_size, NULL);
    g_autoptr(ModuleFile) self = module_file_open("/proc/self/exe", NULL);
    finder->host_machine = self ? self->machine : EM_NONE;
    return finder;
}

void library_finder_free(LibraryFinder *finder)
{
    g_free(finder->sysroot);
    g_free(finder->cache);
    g_free(finder);
}

static void add_folder(Candidates *candidates, const char *root, const char *folder)
{
    g_ptr_array_add(candidates->paths,
                    g_strconcat(root, *folder ? folder : ".", "/", candidates->name, NULL));
}

static void substitute(GString *text, const char *variable, const char *value)
{
    g_autofree char *braced = g_strdup_printf("${%s}", variable);
    g_autofree char *plain = g_strdup_printf("$%s", variable);
    g_string_replace(text, braced, value, 0);
    g_string_replace(text, plain, value, 0);
}

// The kernel resolves a program's symbolic links. The loader leaves a library's alone.
static char *origin_of(const ModuleFile *module)
{
    g_autofree char *real = module->is_program ? realpath(module->path, NULL) : NULL;
    return g_path_get_dirname(real ? real : module->path);
}

// `list` and `owner` may be NULL.
static void add_list(Candidates *candidates, const char *list, const char *root,
                     const ModuleFile *owner)
{
    g_auto(GStrv) folders = g_strsplit(list ? list : "", ":", -1);
    g_autofree char *origin = owner ? origin_of(owner) : g_strdup(".");
    g_autofree char *multiarch = g_strdup_printf("lib/%s-linux-gnu", candidates->cpu);
    // What $LIB stands for depends on the distribution.
    const char *lib_values[] = {multiarch, "lib64", "lib"};
    for (char **entry = folders; *entry; entry++) {
        size_t variants = strstr(*entry, "LIB") ? G_N_ELEMENTS(lib_values) : 1;
        for (size_t i = 0; i < variants; i++) {
            g_autoptr(GString) folder = g_string_new(*entry);
            substitute(folder, "LIB", lib_values[i]);
            substitute(folder, "PLATFORM", candidates->cpu);
            substitute(folder, "ORIGIN", origin);
            add_folder(candidates, **entry == '/' ? root : "", folder->str);
        }
    }
}

static void add_cached(Candidates *candidates)
{
    const LibraryFinder *finder = candidates->finder;
    if (!finder->cache)
        return;
    // Before glibc 2.32, a table in an older format comes first.
    const char *start = memmem(finder->cache, finder->cache_size, CACHE_MAGIC, strlen(CACHE_MAGIC));
    size_t size = start ? finder->cache_size - (start - finder->cache) : 0;
    CacheHeader header;
    if (size < sizeof header)
        return;
    memcpy(&header, start, sizeof header);
    size_t count = MIN(header.entry_count, (size - sizeof header) / sizeof(CacheEntry));
    for (size_t i = 0; i < count; i++) {
        CacheEntry entry;
        memcpy(&entry, start + sizeof header + i * sizeof entry, sizeof entry);
        if (entry.hardware == 0 && entry.name < size && entry.path < size &&
            strcmp(start + entry.name, candidates->name) == 0)
            g_ptr_array_add(candidates->paths,
                            g_strconcat(finder->sysroot, start + entry.path, NULL));
    }
}

static void add_search_path(Candidates *candidates, const ModuleFile *const *loaders)
{
    const char *root = candidates->finder->sysroot;
    const ModuleFile *needer = loaders[0], *program = NULL;
    for (; *loaders; program = *loaders++)
        if (!needer->runpath && !(*loaders)->runpath)
            add_list(candidates, (*loaders)->rpath, root, *loaders);
    add_list(candidates, g_getenv("LD_LIBRARY_PATH"), "", program);
    if (needer)
        add_list(candidates, needer->runpath, root, needer);
    add_cached(candidates);
    // The last is where cross compilers keep theirs.
    add_list(candidates, "/$LIB:/usr/$LIB:/usr/$PLATFORM-linux-gnu/lib", root, NULL);
}

ModuleFile *library_finder_open(const LibraryFinder *finder, const char *name,
                                const ModuleFile *const *loaders)
{
    uint16_t machine = loaders[0] ? loaders[0]->machine : finder->host_machine;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    Candidates candidates = {finder, name, module_machine_name(machine), paths};
    if (strchr(name, '/')) {
        g_autofree char *folder = g_path_get_dirname(name);
        candidates.name = strrchr(name, '/') + 1;
        add_list(&candidates, folder, finder->sysroot, loaders[0]);
    } else {
        add_search_path(&candidates, loaders);
    }
    for (size_t i = 0; i < paths->len; i++) {
        g_autoptr(ModuleFile) file = module_file_open(paths->pdata[i], NULL);
        if (file && file->machine == machine)
            return g_steal_pointer(&file);
    }
    return NULL;
}
