#include "collector/modules/source_names.h"

#include <libiberty/demangle.h>
#include <string.h>
#include <sys/mman.h>

#include "collector/arch/arch.h"
#include "collector/system/pages.h"
#include "common/base/ascii.h"
#include "common/names/fortran.h"
#include "common/names/name_set.h"
#include "common/names/source_name.h"
#include "common/names/suffixes.h"

// The demangler takes all its memory from the stack, in proportion to the symbol.
enum { LONGEST_SYMBOL = 4096, STACK_SIZE = 2048 * LONGEST_SYMBOL, LONGEST_NAME = 1 << 20 };
enum { MOST_SCOPES = 8, LONGEST_SCOPE = 64 };

static struct {
    char *stack;
    const ConfigGroup *group;
    NameSet *excludes; // its source names; NULL if it has none
} kept;

typedef struct {
    const char *symbol;
    char *text;
    size_t length, capacity;
    bool has_failed;
} Demangling;

static void append_piece(const char *piece, size_t length, void *context)
{
    Demangling *job = context;
    size_t needed = job->length + length + 1;
    if (needed > job->capacity && !job->has_failed) {
        char *grown = needed <= LONGEST_NAME ? realloc(job->text, 2 * needed) : NULL;
        job->has_failed = !grown;
        job->text = grown ?: job->text;
        job->capacity = 2 * needed;
    }
    if (job->has_failed)
        return;
    memcpy(job->text + job->length, piece, length);
    job->text[job->length += length] = '\0';
}

static void run_demangler(void *context)
{
    Demangling *job = context;
    int options = DMGL_PARAMS | DMGL_ANSI;
    // Rust's older names are valid C++ names too, so Rust goes first.
    if (name_is_rust_symbol(job->symbol) &&
        rust_demangle_callback(job->symbol, options, append_piece, job))
        return;
    job->length = 0;
    if (!cplus_demangle_v3_callback(job->symbol, options | DMGL_NO_RECURSE_LIMIT, append_piece,
                                    job))
        job->has_failed = true;
}

static bool is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static char *demangle_symbol(const char *symbol)
{
    if (!is_mangled(symbol))
        return fortran_demangle(symbol);
    if (strlen(symbol) > LONGEST_SYMBOL)
        return NULL;
    if (!kept.stack && (kept.stack = pages_allocate(STACK_SIZE)))
        pages_protect(kept.stack, page_size, PROT_NONE);
    Demangling job = {.symbol = symbol, .has_failed = !kept.stack};
    if (kept.stack)
        arch_run_isolated(run_demangler, &job, kept.stack + STACK_SIZE);
    if (!job.has_failed)
        return job.text;
    free(job.text);
    return NULL;
}

// Where the length of a C++ function's name stands, if it has no class and no named namespace.
static const char *find_global_name(const char *symbol)
{
    static const char ANONYMOUS[] = "N12_GLOBAL__N_1";
    const char *at = symbol + strlen("_Z");
    if (at[0] == 'N' && at[1] == '1' && strncmp(at, ANONYMOUS, strlen(ANONYMOUS)) == 0)
        at += strlen(ANONYMOUS);
    at += *at == 'L';
    return ascii_is_digit(*at) ? at : NULL;
}

bool source_names_find_bare(const ElfFunction *symbol, char bare[LONGEST_BARE_NAME])
{
    const char *name = symbol->name;
    const char *global = name[0] == '_' && name[1] == 'Z' ? find_global_name(name) : NULL;
    size_t length = 0;
    if (global) {
        bool is_nested = name[2] == 'N';
        for (name = global; ascii_is_digit(*name) && length < LONGEST_BARE_NAME; name++)
            length = 10 * length + (*name - '0');
        if (strnlen(name, length) < length ||
            (is_nested && (!name[length] || !strchr("EIB", name[length]))))
            return false;
    } else if (symbol->is_exported || is_mangled(name) ||
               !name[length = suffix_plain_length(name)]) {
        return false;
    }
    if (length >= LONGEST_BARE_NAME)
        return false;
    memcpy(bare, name, length);
    bare[length] = '\0';
    return true;
}

bool source_names_needs_search(const char *name)
{
    return is_mangled(name) || name_is_source_name(name) || name[suffix_plain_length(name)];
}

static bool has_own_parameters(const char *symbol)
{
    const Suffix *suffix;
    for (size_t length = strlen(symbol); (suffix = suffix_take(symbol, &length));)
        if (suffix->kind != SUFFIX_SCOPE)
            return true;
    return false;
}

// Instances of a Rust generic differ only in their hashes, so no other hash will do.
static bool is_same_code(const char *named, const char *symbol)
{
    size_t length = suffix_plain_length(named);
    return length == suffix_plain_length(symbol) && memcmp(named, symbol, length) == 0 &&
           !has_own_parameters(named) && !has_own_parameters(symbol);
}

typedef struct {
    SourceQuery *query;
    const ElfFunction *symbol;
    NameFit fit;
} Fit;

typedef struct {
    VECTOR(Fit) fits;
    const ElfFunction *symbol;
    bool is_complete;
} Findings;

static void note_fit(void *data, NameFit fit, void *context)
{
    SourceQuery *query = data;
    Findings *findings = context;
    // A name without a scope means no method.
    const char *name = query->line->name;
    if (fit == NAME_FIT_PARTIAL && !source_names_needs_search(name))
        return;
    // `ns::f` means all its overloads and instances, even if it spells one of them exactly.
    fit = fit == NAME_FIT_EXACT ? NAME_FIT_LOOSE : fit;
    if ((int)fit < query->best_fit)
        return;
    query->best_fit = fit;
    findings->is_complete &= vector_add(&findings->fits, ((Fit){query, findings->symbol, fit}));
}

// What the queries need of a symbol. Most modules have none of what is looked for, and demangling
// all of libstdc++ takes twenty times as long as the rest of start-up.
typedef struct {
    bool wants_all;      // each, demangled
    bool wants_rust;     // those of Rust, demangled
    bool wants_bare;     // those with a bare name, demangled
    bool wants_undotted; // also those without a suffix, as they are
    size_t scope_count;  // those that have one of these words, demangled
    char scopes[MOST_SCOPES][LONGEST_SCOPE];
} Wants;

// The scope that a name such as `eng::World::tick(int)` or `eng::*` begins with is spelled out in
// the symbol, unless the mangling or our own spelling has a short form for it.
static bool want_scope(Wants *wants, const char *name)
{
    static const char abbreviated[] = "std allocator char_traits basic_string wstring lambda "
                                      "basic_istream basic_ostream basic_iostream closure";
    const char *end = name;
    while (ascii_is_letter(*end) || ascii_is_digit(*end) || *end == '_' || *end == ':' ||
           *end == '~')
        end++;
    size_t length = strcspn(name, ":~");
    if ((*end && *end != '(' && strcmp(end, "*") != 0) || name + length >= end ||
        name[length] != ':' || length >= LONGEST_SCOPE)
        return false;
    char scope[LONGEST_SCOPE] = "";
    memcpy(scope, name, length);
    for (size_t i = 0; i < wants->scope_count; i++)
        if (strcmp(wants->scopes[i], scope) == 0)
            return true;
    if (wants->scope_count == MOST_SCOPES || strstr(abbreviated, scope))
        return false;
    memcpy(wants->scopes[wants->scope_count++], scope, sizeof scope);
    return true;
}

static void add_wants(Wants *wants, const char *name)
{
    if (name_is_source_name(name)) {
        wants->wants_all = wants->wants_all || !want_scope(wants, name);
    } else {
        wants->wants_rust |= name_is_rust_symbol(name);
        wants->wants_bare |= !source_names_needs_search(name);
        wants->wants_undotted |= strchr(name, '.') != NULL;
    }
}

static bool is_wanted_demangled(const Wants *wants, const ElfFunction *symbol)
{
    const char *name = symbol->name;
    for (size_t i = 0; i < wants->scope_count; i++)
        // Rust's newer mangling abbreviates types such as `str`.
        if ((name[0] == '_' && name[1] == 'R') || strstr(name, wants->scopes[i]))
            return true;
    char bare[LONGEST_BARE_NAME];
    return wants->wants_all || (wants->wants_rust && name_is_rust_symbol(name)) ||
           (wants->wants_bare && source_names_find_bare(symbol, bare));
}

bool source_names_search(SourceQuery *queries, size_t count, const Symbols *symbols,
                         SourceVisitor *visit, void *context)
{
    NameSet *set = name_set_create(demangle_symbol);
    if (!set)
        return false;
    Findings findings = {.is_complete = true};
    Wants wants = {0};
    for (SourceQuery *query = queries; query < queries + count; query++) {
        findings.is_complete &= name_set_add(set, query->line->name, query);
        add_wants(&wants, query->line->name);
    }
    for (size_t i = 0; findings.is_complete && i < symbols->count; i++) {
        const ElfFunction *symbol = findings.symbol = &symbols->items[i];
        bool is_wanted = is_wanted_demangled(&wants, symbol);
        if (!is_wanted && !wants.wants_undotted && !strchr(symbol->name, '.'))
            continue;
        char *demangled = is_wanted ? demangle_symbol(symbol->name) : NULL;
        // `time` does not mean Go's `time.Now`.
        if (demangled || strcspn(symbol->name, ".") == suffix_plain_length(symbol->name))
            name_set_match(set, symbol->name, demangled, note_fit, &findings);
        free(demangled);
    }
    for (const Fit *fit = findings.fits.items; fit < findings.fits.items + findings.fits.count;
         fit++)
        if ((int)fit->fit == fit->query->best_fit)
            visit(fit->query->data, fit->symbol,
                  is_same_code(fit->query->line->name, fit->symbol->name), context);
    free(findings.fits.items);
    name_set_free(set);
    return findings.is_complete;
}

static void forget_excludes(void)
{
    if (kept.excludes)
        name_set_free(kept.excludes);
    kept.excludes = NULL;
    kept.group = NULL;
}

static const NameSet *excludes_of(const ConfigGroup *group)
{
    if (kept.group == group)
        return kept.excludes;
    forget_excludes();
    kept.group = group;
    for (size_t i = 0; i < group->exclude_count; i++)
        if (name_is_source_name(group->excludes[i]) &&
            (kept.excludes || (kept.excludes = name_set_create(demangle_symbol))))
            name_set_add(kept.excludes, group->excludes[i], NULL);
    return kept.excludes;
}

bool source_names_is_excluded(const ConfigGroup *group, const ElfFunction *symbol)
{
    if (!group->exclude_count)
        return false;
    char bare[LONGEST_BARE_NAME];
    if (config_group_excludes(group, symbol->name) ||
        (source_names_find_bare(symbol, bare) && config_group_excludes(group, bare)))
        return true;
    const NameSet *excludes = excludes_of(group);
    char *demangled = excludes ? demangle_symbol(symbol->name) : NULL;
    bool is_excluded = demangled && name_set_match(excludes, symbol->name, demangled, NULL, NULL);
    free(demangled);
    return is_excluded;
}

void source_names_rest(void)
{
    forget_excludes();
    if (kept.stack)
        pages_free(kept.stack, STACK_SIZE);
    kept.stack = NULL;
}

char *source_names_shorten(const char *symbol)
{
    char *demangled = demangle_symbol(symbol), *shown = NULL;
    SourceName name = {0};
    if (demangled && source_name_parse(&name, demangled))
        shown = source_name_join(&name, source_name_usual_parts(&name));
    source_name_clear(&name);
    free(demangled);
    source_names_rest();
    return shown;
}
