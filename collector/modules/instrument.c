#include "collector/modules/instrument.h"

#include <gnu/lib-names.h>
#include <string.h>

#include "collector/modules/loader.h"
#include "collector/modules/patcher.h"
#include "collector/modules/sharing.h"
#include "collector/modules/source_names.h"
#include "collector/modules/subscriptions.h"
#include "collector/output/hook_list.h"
#include "collector/output/session.h"
#include "collector/runtime/settings.h"
#include "collector/system/format.h"
#include "collector/system/message.h"
#include "collector/trace/callers.h"
#include "common/format/hook_list.h"
#include "common/patch/managed.h"

static bool add_watched(Choices *choices, const char *name, uint64_t address,
                        const Listener *listener)
{
    return vector_add(choices,
                      (Choice){.symbol = {name, .address = address}, .listener = listener});
}

static void resolve(const Module *module, const ElfImage *image, Choice *choice)
{
    uint64_t address = arch_resolve_ifunc(module->bias + choice->symbol.address) - module->bias;
    if (elf_image_code_segment(image, address))
        choice->symbol.address = address;
    else
        choice->refusal = "it resolves to code outside its module, such as the kernel's vDSO";
}

// Keeps the choices that belong to this round. Returns false when out of memory.
static bool prepare_round(Module *module, const ElfImage *image, Choices *choices,
                          InstrumentRound round)
{
    uint64_t initialiser = elf_image_dynamic_value(image, DT_INIT);
    size_t kept = 0;
    for (size_t i = 0; i < choices->count; i++) {
        Choice choice = choices->items[i];
        if (!choice.symbol.is_ifunc) {
            if (round == INSTRUMENT_INDIRECT)
                continue;
        } else if (round != INSTRUMENT_DIRECT) {
            resolve(module, image, &choice);
        } else if (initialiser) {
            module->awaits_relocation = true;
            continue;
        } else {
            choice.refusal = "it is an IFUNC in a module that dlopen loads, and that has no _init";
        }
        choices->items[kept++] = choice;
    }
    choices->count = kept;

    uintptr_t notice = loader_notice_address();
    if (round == INSTRUMENT_ALL && notice >= module->start && notice < module->end)
        return add_watched(choices, "_dl_debug_state", notice - module->bias,
                           &loader_notice_listener);
    return round != INSTRUMENT_DIRECT || !module->awaits_relocation ||
           add_watched(choices, "_init", initialiser, &loader_relocated_listener);
}

static void find_inspected_callers(const Module *module, const ElfImage *image,
                                   const Symbols *symbols)
{
    // Go and GraalVM call C through a frame that is made for it.
    ManagedCode managed = patch_find_managed_code(image);
    if (managed.end && !managed.is_among_c)
        callers_add(module, module->bias + managed.start, module->bias + managed.end + 1, false);

    uint64_t start = UINT64_MAX, end = 0;
    for (size_t i = 0; i < symbols->count; i++) {
        const ElfFunction *symbol = &symbols->items[i];
        if (!patch_caller_is_inspected(symbol->name))
            continue;
        start = symbol->address < start ? symbol->address : start;
        end = symbol->address + symbol->size >= end ? symbol->address + symbol->size + 1 : end;
    }
    if (end)
        callers_add(module, module->bias + start, module->bias + end, false);
}

// The functions of glibc that every process has watched are no targets of far branches. Searching
// all of libc for those would be a quarter of our start-up.
static void mark_self_contained(const ElfImage *image, Targets *targets)
{
    const char *soname = elf_image_soname(image);
    if (!soname || strcmp(soname, LIBC_SO) != 0)
        return;
    for (size_t i = 0; i < targets->targets.count; i++) {
        Target *target = &targets->targets.items[i];
        for (size_t j = 0; j < target->choice_count; j++)
            target->plan.is_self_contained |= target->choices[j].listener != NULL;
    }
}

// `pthread_create` is named by us, but a glob's limit holds for it too.
static const ConfigGroup *group_of(const Target *target)
{
    for (size_t i = 0; i < target->choice_count; i++)
        if (target->choices[i].group)
            return target->choices[i].group;
    return NULL;
}

// The names mean what they would as a configuration's `exclude`.
static bool is_exempt_by_variable(const char *symbol)
{
    for (const char *rest = settings.exempt_names; rest && *rest; rest += *rest == ';') {
        size_t length = strcspn(rest, ";");
        char *name = calloc(length + 1, 1);
        const char *names[] = {name ? memcpy(name, rest, length) : ""};
        bool fits =
            config_group_excludes(&(ConfigGroup){.excludes = names, .exclude_count = 1}, symbol);
        free(name);
        if (fits)
            return true;
        rest += length;
    }
    return false;
}

// What we record for our own needs is exempt too.
static bool is_under_budget(const Target *target)
{
    for (const Choice *choice = target->choices; choice < target->choices + target->choice_count;
         choice++)
        if ((choice->group ? choice->group->exempt : choice->is_recorded) ||
            is_exempt_by_variable(choice->symbol.name))
            return false;
    return settings.budget_ppm;
}

// Returns whether the hook has just got its name, and waits to be switched on.
static bool configure(Target *target)
{
    Hook *hook = target->hook;
    const ConfigGroup *group = group_of(target);
    PatchPlan *plan = &target->plan;
    if (plan->only_reads_caller && group && group->force) {
        plan->verdict = PATCH_TIMED;
        plan->reason = NULL;
    }
    hook->size = plan->size;
    hook->counted_because = plan->verdict == PATCH_COUNTED ? plan->reason : NULL;
    for (const Choice *choice = target->choices; choice < target->choices + target->choice_count;
         choice++)
        if (choice->listener && !hook_listen(hook, choice->subscription + 1, choice->listener))
            message_once("no room for more listeners on %s", choice->symbol.name);

    const Choice *namer = target->choices;
    bool is_new = namer->is_recorded && hook->state < HOOK_OFF;
    if (is_new && hook_configure(hook, namer->symbol.name, group, namer->prototype)) {
        hook->metering = is_under_budget(target) ? HOOK_METERED : HOOK_UNMETERED;
        return true;
    }
    if (is_new) {
        plan->verdict = PATCH_REFUSED;
        plan->reason = "out of memory";
    }
    hook_update(hook);
    return false;
}

static void tell(const Module *module, const Choice *choice, const PatchPlan *plan)
{
    const char *name = choice->symbol.name;
    if (choice->listener == &loader_notice_listener && plan->verdict == PATCH_REFUSED)
        message_problem("libraries that are loaded later will not be traced: "
                        "cannot watch the loader, as %s",
                        plan->reason);
    const Subscription *subscription = subscriptions_get(choice->subscription);
    if (subscription && subscription->on_shortfall && plan->verdict != PATCH_TIMED)
        subscription->on_shortfall(choice->listener, name, module, plan);
    bool is_named = choice->line ? !choice->line->is_glob : choice->is_recorded;
    // Nobody relies on an optional function that the budget may switch off anyway.
    bool is_spare = choice->group && choice->group->optional && settings.budget_ppm;
    if (!is_named || is_spare || plan->verdict == PATCH_TIMED || session_mark(MARK_TOLD, name))
        return;
    char *shown = source_names_shorten(name);
    message_problem("%.*s in %s is %s: %s", MESSAGE_NAME_LENGTH, shown ?: name, module_name(module),
                    plan->verdict == PATCH_COUNTED ? "counted but not timed" : "not traced",
                    plan->reason);
    free(shown);
}

static bool is_repeated(const Target *target, const Choice *choice)
{
    for (const Choice *earlier = target->choices; earlier < choice; earlier++)
        if (strcmp(earlier->symbol.name, choice->symbol.name) == 0)
            return true;
    return false;
}

static void list(const Module *module, const Target *target, const Sharing *sharing)
{
    static const char *const statuses[] = {[PATCH_TIMED] = HOOK_STATUS_PATCHED,
                                           [PATCH_COUNTED] = HOOK_STATUS_COUNTED,
                                           [PATCH_REFUSED] = HOOK_STATUS_REFUSED};
    const PatchPlan *plan = &target->plan;
    const Hook *hook = plan->verdict == PATCH_REFUSED ? NULL : target->hook;
    for (size_t i = 0; i < target->choice_count; i++) {
        const Choice *choice = &target->choices[i];
        tell(module, choice, plan);
        if (!choice->is_recorded || is_repeated(target, choice))
            continue;
        char note[MESSAGE_NAME_LENGTH];
        const char *reason = plan->reason;
        if (hook && !reason && strcmp(hook_name(hook), choice->symbol.name) != 0) {
            format_text(note, sizeof note, "recorded as %s", hook_name(hook));
            reason = note;
        }
        hook_list_add_function(hook ? hook->id : 0, module->id, plan->address,
                               statuses[plan->verdict], choice->symbol.name, reason);
        if (hook && hook->capture && i == 0)
            hook_list_add_parameters(hook->id, capture_parameter_names(hook->capture));
    }
    if (hook && target->choices->is_recorded)
        sharing_list(sharing, target);
}

static void keep_added(const Target *target, Hooks *added)
{
    Hook *hook = target->hook;
    if (!hook_has_options(hook, group_of(target), target->choices->prototype))
        message_problem("%.*s keeps the prototype and options that it was first recorded with",
                        MESSAGE_NAME_LENGTH, hook_name(hook));
    if (!vector_add(added, hook))
        message_once("out of memory: functions may go untraced");
}

static void finish(Module *module, Targets *targets, const Sharing *sharing, Hooks *added)
{
    size_t counts[PATCH_REFUSED + 1] = {0};
    for (size_t i = 0; i < targets->targets.count; i++) {
        Target *target = &targets->targets.items[i];
        bool is_new = target->hook && configure(target);
        // Its module has run without this hook, now or when it was loaded before.
        bool is_late = is_new && (added || module->is_listed);
        if (!module->is_listed || is_late || (added && !target->hook))
            list(module, target, sharing);
        if (is_late)
            hook_list_add_switch(target->hook->id, 0, SWITCH_OFF);

        if (added && target->hook && target->hook->state >= HOOK_OFF)
            keep_added(target, added);
        else if (is_late)
            switching_set_one(target->hook, true);
        else if (is_new)
            hook_switch(target->hook, true);
        counts[target->plan.verdict] += target->choices->is_recorded;
    }
    if (counts[PATCH_TIMED] || counts[PATCH_COUNTED] || counts[PATCH_REFUSED])
        message_progress("%s: %zu patched, %zu counted, %zu refused", module->path,
                         counts[PATCH_TIMED], counts[PATCH_COUNTED], counts[PATCH_REFUSED]);
}

void instrument_module(Module *module, ElfImage *image, InstrumentRound round, Hooks *added)
{
    Choices choices = {0};
    Symbols symbols = {0};
    Targets targets = {0};
    Sharing sharing = {0};
    bool is_whole = matching_choose(module, image, round == INSTRUMENT_ADDED, &choices, &symbols) &&
                    prepare_round(module, image, &choices, round);
    if (round != INSTRUMENT_INDIRECT)
        find_inspected_callers(module, image, &symbols);
    is_whole = is_whole && sharing_find(&sharing, image, &choices, &symbols) &&
               (!choices.count || targets_build(&targets, &choices, &symbols));
    if (is_whole) {
        mark_self_contained(image, &targets);
        patcher_patch(module, image, &targets);
        finish(module, &targets, &sharing, added);
    } else {
        message_once("out of memory: the functions of %s are not traced", module->path);
    }
    module->is_listed |= !module->awaits_relocation;
    sharing_free(&sharing);
    targets_free(&targets);
    free(symbols.items);
    free(choices.items);
}
