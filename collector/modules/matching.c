#include "collector/modules/matching.h"

#include <string.h>

#include "collector/modules/function_starts.h"
#include "collector/modules/source_names.h"
#include "collector/modules/subscriptions.h"
#include "collector/output/hook_list.h"
#include "collector/output/lanes.h"
#include "collector/output/ledger.h"
#include "collector/output/session.h"
#include "collector/runtime/settings.h"
#include "collector/system/message.h"
#include "collector/system/names.h"
#include "common/base/address_name.h"
#include "common/base/glob.h"
#include "common/config/posix.h"
#include "common/elf/api_use.h"
#include "common/format/hook_list.h"

typedef struct Selector {
    const ConfigGroup *group;
    const ConfigFunction *line;
    struct Selector *next; // of the same name, of the globs, or of the addresses
    bool is_found;
    // The last searches whose module had a symbol of this very name, and one of this bare name.
    uint32_t exact_in, bare_in;
} Selector;

// The selectors of one configuration.
typedef struct Rules {
    const Config *config;
    uint32_t number;
    Selector *selectors;
    size_t count;
    NameMap by_name;
    Selector *globs;
    Selector *addresses;
    bool *group_applies; // to the module at hand
    struct Rules *next;
} Rules;

static struct {
    Rules first;
    Rules *last;
    uint32_t search_count;
    bool has_found_any;
    bool has_api_user; // among the modules; looked for only where it matters
} matching;

static Selector **list_for(Rules *rules, const ConfigFunction *line)
{
    if (line->is_glob)
        return &rules->globs;
    return line->address ? &rules->addresses
                         : (Selector **)name_map_place(&rules->by_name, line->name);
}

static bool build_rules(Rules *rules)
{
    const Config *config = rules->config;
    size_t count = 0;
    for (size_t i = 0; i < config->group_count; i++)
        count += config->groups[i].function_count;
    rules->selectors = calloc(count + 1, sizeof *rules->selectors);
    rules->group_applies = calloc(config->group_count + 1, sizeof(bool));
    if (!rules->selectors || !rules->group_applies)
        return false;
    rules->count = count;

    // Backwards, so that each list ends up in the order of the file.
    for (size_t i = config->group_count; i--;) {
        const ConfigGroup *group = &config->groups[i];
        for (size_t j = group->function_count; j--;) {
            Selector **list = list_for(rules, &group->functions[j]);
            if (!list)
                return false;
            rules->selectors[--count] = (Selector){group, &group->functions[j], .next = *list};
            *list = &rules->selectors[count];
        }
    }
    return true;
}

static void empty_rules(Rules *rules)
{
    free(rules->selectors);
    free(rules->group_applies);
    name_map_clear(&rules->by_name);
    *rules = (Rules){rules->config, rules->number, .next = rules->next};
}

bool matching_start(const Config *config)
{
    static const Config nothing;
    empty_rules(&matching.first);
    memset(&matching, 0, sizeof matching);
    subscriptions_clear();
    matching.first.config = config ?: &nothing;
    matching.last = &matching.first;
    return build_rules(&matching.first);
}

bool matching_add(Config *config)
{
    Rules *rules = malloc(sizeof *rules);
    if (!rules) {
        config_free(config);
        return false;
    }
    *rules = (Rules){config, .number = matching.last->number + 1};
    matching.last = matching.last->next = rules;
    if (build_rules(rules))
        return true;
    matching_withdraw_added();
    return false;
}

// Hooks may refer to its prototypes, so the configuration itself stays.
void matching_withdraw_added(void)
{
    empty_rules(matching.last);
}

void matching_stop(bool is_unused)
{
    for (Rules *rules = matching.first.next, *next; rules && is_unused; rules = next) {
        next = rules->next;
        empty_rules(rules);
        config_free((Config *)rules->config);
        free(rules);
    }
    matching.first.next = NULL;
    matching.last = &matching.first;
}

static bool applies(const Rules *rules, const Selector *selector)
{
    return rules->group_applies[selector->group - rules->config->groups];
}

typedef struct {
    Choices *choices;
    Symbols *symbols;
    const Rules *rules; // the first that are asked
    const char *soname;
    bool is_c_library;
    bool has_groups;
    const Subscription *subscriptions[MOST_SUBSCRIPTIONS]; // those that apply to the module
    uint8_t numbers[MOST_SUBSCRIPTIONS];
    size_t subscription_count;
    bool is_complete;
} Search;

static void choose(Search *search, Choice choice)
{
    search->is_complete &= vector_add(search->choices, choice);
}

// A program's own `read` or `send` need not be POSIX's.
static const Prototype *prototype_for(const Search *search, const Config *config,
                                      const ConfigFunction *line, const ElfFunction *symbol)
{
    if (!config->is_plain_list || line->is_glob || line->prototype)
        return line->prototype;
    bool is_posix =
        search->is_c_library || (search->soname && strcmp(search->soname, "librt.so.1") == 0);
    return is_posix && symbol->is_exported ? config_posix_prototype(config, line->name) : NULL;
}

static void grant_as(Search *search, const Rules *rules, Selector *selector,
                     const ElfFunction *symbol, const Prototype *prototype, const char *refusal)
{
    if (!selector->is_found && !selector->group->optional)
        session_mark(MARK_FOUND, selector->line->name);
    selector->is_found = matching.has_found_any = true;
    if (!source_names_is_excluded(selector->group, symbol))
        choose(search, (Choice){*symbol, selector->group, selector->line, prototype,
                                .is_recorded = true, rules->number, refusal});
}

static void grant(Search *search, const Rules *rules, Selector *selector, const ElfFunction *symbol,
                  const char *refusal)
{
    selector->exact_in = matching.search_count;
    grant_as(search, rules, selector, symbol,
             prototype_for(search, rules->config, selector->line, symbol), refusal);
}

// Before glibc 2.34, libpthread had a fork that jumps to libc's. Tracing both would count it twice.
static bool is_forwarded_fork(const Search *search, const char *name)
{
    return search->is_c_library && strcmp(name, "fork") == 0 &&
           strcmp(search->soname, "libpthread.so.0") == 0;
}

static void consider(const ElfFunction *symbol, void *context)
{
    Search *search = context;
    search->is_complete &= vector_add(search->symbols, *symbol);
    if (is_forwarded_fork(search, symbol->name))
        return;
    for (size_t i = 0; i < search->subscription_count; i++) {
        const Subscription *subscription = search->subscriptions[i];
        if (subscription->is_for_c_library && !symbol->is_exported)
            continue;
        Interest interest = subscription->find(symbol->name, search->soname);
        if (interest.listener)
            choose(search, (Choice){*symbol, .listener = interest.listener, search->numbers[i],
                                    interest.is_recorded});
    }
    for (const Rules *rules = search->rules; rules && search->has_groups; rules = rules->next) {
        for (Selector *selector = name_map_get(&rules->by_name, symbol->name); selector;
             selector = selector->next)
            if (applies(rules, selector))
                grant(search, rules, selector, symbol, NULL);
        for (Selector *selector = rules->globs; selector; selector = selector->next)
            if (applies(rules, selector) && glob_matches(selector->line->name, symbol->name))
                grant(search, rules, selector, symbol, NULL);
    }
}

static void note_import(const char *name, void *by_name)
{
    for (Selector *selector = name_map_get(by_name, name); selector; selector = selector->next)
        selector->exact_in = matching.search_count;
}

// A name that the module imports means the import, and not a C++ function that is called alike.
static void note_bare_names(const Search *search, const Rules *rules, const ElfImage *image)
{
    bool has_any = false;
    for (size_t i = 0; i < search->symbols->count; i++) {
        char bare[LONGEST_BARE_NAME];
        const ElfFunction *symbol = &search->symbols->items[i];
        if (!source_names_may_be_bare(symbol) || !source_names_find_bare(symbol, bare))
            continue;
        for (Selector *selector = name_map_get(&rules->by_name, bare); selector;
             selector = selector->next) {
            selector->bare_in = matching.search_count;
            has_any = true;
        }
    }
    if (has_any)
        elf_image_each_import(image, note_import, (void *)&rules->by_name);
}

static bool lacks_symbol(const Rules *rules, const Selector *selector)
{
    return applies(rules, selector) && !selector->line->address &&
           (selector->line->is_glob ? strstr(selector->line->name, "::") != NULL
                                    : selector->exact_in != matching.search_count);
}

typedef struct {
    Search *search;
    const Rules *rules;
} Granting;

static void grant_source_name(void *data, const ElfFunction *symbol, bool is_same_code,
                              void *context)
{
    const Granting *granting = context;
    Selector *selector = data;
    const ConfigFunction *line = selector->line;
    if (line->prototype && !is_same_code && !selector->is_found)
        message_problem("%s:%u: %.*s is now %.*s, whose arguments may differ and are not recorded; "
                        "run symbol again",
                        line->file, line->line, MESSAGE_NAME_LENGTH / 2, line->name,
                        MESSAGE_NAME_LENGTH / 2, symbol->name);
    grant_as(granting->search, granting->rules, selector, symbol,
             is_same_code ? line->prototype : NULL, NULL);
}

// Only lines that are no symbol of the module get here, so plain names need no demangling.
static void consider_source_names(Search *search, const Rules *rules, const ElfImage *image)
{
    Selector *end = rules->selectors + rules->count, *first = rules->selectors;
    while (first < end && !lacks_symbol(rules, first))
        first++;
    if (first == end)
        return;
    note_bare_names(search, rules, image);
    VECTOR(SourceQuery) queries = {0};
    for (Selector *selector = first; selector < end; selector++)
        if (lacks_symbol(rules, selector) && (selector->bare_in == matching.search_count ||
                                              source_names_needs_search(selector->line->name)))
            search->is_complete &=
                vector_add(&queries, ((SourceQuery){selector->line, .data = selector}));
    if (queries.count)
        search->is_complete &= source_names_search(queries.items, queries.count, search->symbols,
                                                   grant_source_name, &(Granting){search, rules});
    free(queries.items);
}

// Whoever asks for everything expects more than a few exports.
static void report_stripped(const Rules *rules, const Module *module, const ElfImage *image)
{
    bool is_program = module->map->l_name[0] == '\0';
    for (const Selector *selector = rules->globs; selector; selector = selector->next) {
        if (strcmp(selector->line->name, "*") != 0 || !applies(rules, selector) ||
            !(is_program || selector->group->module_count) || elf_image_section(image, ".symtab"))
            continue;
        // Lines with addresses are how a configuration takes the functions without names.
        if (!module->is_listed && !rules->addresses)
            hook_list_add_stripped(module->id);
        if (!selector->group->optional && !session_mark(MARK_FOUND, module->path))
            message_problem("%s:%u: %s is stripped, so * covers only what it exports",
                            selector->line->file, selector->line->line, module->path);
    }
}

static bool is_named_by(const AddressName *name, const Module *module, const char *soname)
{
    return address_name_is_in(name, module->path) || address_name_is_in(name, soname) ||
           address_name_is_in(name, module->loaded_as);
}

static void consider_addresses(Search *search, const Rules *rules, const Module *module,
                               const ElfImage *image)
{
    const char *build_id = elf_image_build_id(image);
    FunctionStarts starts = {0};
    for (Selector *selector = rules->addresses; selector; selector = selector->next) {
        const ConfigGroup *group = selector->group;
        ElfFunction symbol = {.name = selector->line->name, .address = selector->line->address};
        AddressName name;
        bool is_unnamed = address_name_parse(symbol.name, &name);
        bool is_here = group->build_id ? build_id && strcmp(build_id, group->build_id) == 0
                                       : is_unnamed && is_named_by(&name, module, search->soname);
        if (is_here && is_unnamed && !function_starts_include(&starts, image, symbol.address))
            grant(search, rules, selector, &symbol, "no function begins at that address");
        else if (is_here)
            grant(search, rules, selector, &symbol, NULL);
        else if (group->build_id && group->module_count && applies(rules, selector))
            grant(search, rules, selector, &symbol,
                  "the module's build id is not the configuration's; run symbol again");
    }
    free(starts.addresses.items);
}

static bool is_c_library(const char *soname)
{
    // Before glibc 2.34, some of what we watch was in the other two.
    return soname && (strcmp(soname, "libc.so.6") == 0 || strcmp(soname, "libpthread.so.0") == 0 ||
                      strcmp(soname, "libdl.so.2") == 0);
}

static bool is_empty_file(void)
{
    return matching.first.config->group_count == 0 && matching.first.config->inclusion_count > 0;
}

static void find_subscriptions(Search *search)
{
    const Subscription *subscription;
    for (uint8_t number = 1; (subscription = subscriptions_get(number)); number++) {
        if (subscription->is_for_c_library && !search->is_c_library)
            continue;
        search->subscriptions[search->subscription_count] = subscription;
        search->numbers[search->subscription_count++] = number;
    }
}

bool matching_group_applies(const ConfigGroup *group, const Module *module, const char *soname)
{
    return config_group_takes_module(group, module->path, soname) ||
           config_group_takes_module(group, module->loaded_as, NULL) ||
           (module->map->l_name[0] == '\0' && config_group_names_program(group));
}

// Returns whether any group applies.
static bool find_groups(const Rules *rules, const Module *module, const char *soname)
{
    bool has_any = false;
    for (size_t i = 0; rules->group_applies && i < rules->config->group_count; i++) {
        const ConfigGroup *group = &rules->config->groups[i];
        rules->group_applies[i] =
            group->function_count && matching_group_applies(group, module, soname);
        has_any |= rules->group_applies[i];
    }
    return has_any;
}

// Whether a user of the C API needs a ledger of its own, to read its figures. Waits cannot be read,
// nor can a flight recorder's samples, and a ring's size comes first.
static bool has_figures_for_api(void)
{
    return !lanes_have_ring() &&
           (settings.format == RECORD_FORMAT_STATS || settings.heap_interval ||
            settings.branch_filter || settings.counts_edges ||
            (settings.sample_period_ns && !lanes_are_sifted()));
}

bool matching_choose(const Module *module, ElfImage *image, bool is_for_added, Choices *choices,
                     Symbols *symbols)
{
    const char *soname = elf_image_soname(image);
    matching.search_count++;
    Search search = {choices,
                     symbols,
                     is_for_added ? matching.last : &matching.first,
                     soname,
                     .is_c_library = is_c_library(soname),
                     .is_complete = true};
    for (const Rules *rules = search.rules; rules; rules = rules->next) {
        search.has_groups |= find_groups(rules, module, soname);
        consider_addresses(&search, rules, module, image);
    }
    bool may_be_asked = has_figures_for_api();
    if (!matching.has_api_user && (is_empty_file() || may_be_asked))
        matching.has_api_user = elf_image_uses_api(image);
    if (matching.has_api_user && may_be_asked)
        ledger_keep_apart();
    if (!is_for_added)
        find_subscriptions(&search);
    if (search.has_groups || search.subscription_count || choices->count)
        elf_image_each_function(image, consider, &search);
    for (const Rules *rules = search.rules; rules && search.has_groups; rules = rules->next) {
        consider_source_names(&search, rules, image);
        report_stripped(rules, module, image);
    }
    source_names_rest();
    return search.is_complete;
}

void matching_note_found(void)
{
    matching.has_found_any = true;
}

bool matching_has_found_any(void)
{
    return matching.has_found_any;
}

static const char *why_missing(const Selector *selector)
{
    if (selector->line->address && !selector->group->build_id)
        return "its module was not loaded";
    if (selector->line->address)
        return "no module has the configuration's build id";
    if (selector->group->module_count)
        return "its module was not loaded, or has no such function";
    return "no module has such a function; it may be inlined or stripped";
}

void matching_list_missing(void)
{
    const Rules *rules = matching.last;
    for (const Selector *selector = rules->selectors; selector < rules->selectors + rules->count;
         selector++)
        if (!selector->is_found && !selector->line->is_glob)
            hook_list_add_function(0, 0, 0, HOOK_STATUS_MISSING, selector->line->name,
                                   why_missing(selector));
}

void matching_list_spans(void)
{
    size_t index = 0;
    for (const Rules *rules = &matching.first; rules != matching.last; rules = rules->next)
        index += rules->config->span_count;
    const Config *config = matching.last->config;
    for (size_t i = 0; config && i < config->span_count; i++) {
        uint32_t id = hook_list_span_id(index + i);
        hook_list_add_function(id, 0, 0, HOOK_STATUS_PATCHED, config->spans[i]->name, NULL);
        hook_list_add_span(id, config->spans[i]->text);
    }
}

void matching_report_emptiness(void)
{
    if (!is_empty_file() || matching.has_api_user || settings_have_source(&settings))
        return;
    const Config *config = matching.first.config;
    // The last file is the user's, also when `record` includes it from one of its own.
    message_problem("%s names no function, so none is traced",
                    config->inclusions[config->inclusion_count - 1].included);
}

static void report_missing(const Rules *rules)
{
    for (const Selector *selector = rules->selectors; selector < rules->selectors + rules->count;
         selector++) {
        const ConfigFunction *line = selector->line;
        if (!selector->is_found && !selector->group->optional &&
            !session_mark(MARK_FOUND, line->name))
            message_problem("%s:%u: %.*s was not traced: %s", line->file, line->line,
                            MESSAGE_NAME_LENGTH, line->name, why_missing(selector));
    }
}

void matching_report_missing(void)
{
    for (const Rules *rules = &matching.first; rules; rules = rules->next)
        report_missing(rules);
}
