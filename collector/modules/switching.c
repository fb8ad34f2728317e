#include "collector/modules/switching.h"

#include "collector/modules/live.h"
#include "collector/modules/loader.h"
#include "collector/modules/matching.h"
#include "collector/modules/shared_throttles.h"
#include "collector/output/hook_list.h"
#include "collector/runtime/clock.h"
#include "common/base/glob.h"
#include "common/format/hook_list.h"

bool switching_find(const char *glob, Hooks *found)
{
    for (const Module *module = loader_modules(); module; module = module->next) {
        size_t position = 0;
        // A module that is loaded again is patched again, and its hooks are as they were left.
        for (Hook *hook; (hook = table_next(module->hooks, &position));)
            if (hook->state >= HOOK_OFF && (hook->is_patched || !module->map) &&
                glob_matches(glob, hook_name(hook)) && !vector_add(found, hook))
                return false;
    }
    return true;
}

// The time is read on the side of the switch on which the hook is on, so that no call is missing
// from a span that the hook list gives as recorded.
void switching_set_one(Hook *hook, bool is_on)
{
    if (hook_is_on(hook) == is_on)
        return;
    if (is_on)
        hook_switch(hook, true);
    hook_list_add_switch(hook->id, clock_read(), is_on ? SWITCH_ON : SWITCH_OFF);
    if (!is_on)
        hook_switch(hook, false);
}

void switching_throttle(Hook *hook)
{
    if (!shared_throttles_add(hook))
        hook_list_add_switch(hook->id, clock_read(), SWITCH_OFF " " SWITCH_BY_BUDGET);
    switching_throttle_quietly(hook);
}

void switching_throttle_quietly(Hook *hook)
{
    if (!hook_is_watched(hook))
        __atomic_store_n(&hook->metering, HOOK_THROTTLED, __ATOMIC_RELAXED);
    hook_switch(hook, false);
}

void switching_set(const Hooks *hooks, bool are_on)
{
    for (size_t i = 0; i < hooks->count; i++)
        switching_set_one(hooks->items[i], are_on);
    loader_flush_hook_list();
}

bool switching_remove(const Hooks *hooks, Problem *problem)
{
    switching_set(hooks, false);
    bool has_any = false, is_quiet;
    for (size_t i = 0; i < hooks->count; i++) {
        Hook *hook = hooks->items[i];
        if (hook->is_patched && !hook_is_watched(hook) && !hook->carries_probe) {
            hook->is_patched = false;
            has_any = true;
        }
    }
    if (!has_any || live_restore(live_write_while_recording, &is_quiet, problem))
        return true;
    // Another thread may have begun to stop the recording.
    for (size_t i = 0; i < hooks->count; i++)
        hooks->items[i]->is_patched = hooks_are_armed && hooks->items[i]->route;
    return false;
}

bool switching_add(Config *config, Problem *problem)
{
    if (config_has_points(config)) {
        config_free(config);
        return problem_set(problem, "a probe can be set only when a recording starts");
    }
    if (!matching_add(config))
        return problem_set(problem, "out of memory");
    Hooks added = {0};
    loader_hook_added(&added);
    bool is_patched =
        !live_has_waiting_changes() || live_patch(live_write_while_recording, problem);
    if (!is_patched)
        matching_withdraw_added();
    else if (hooks_are_armed)
        switching_set(&added, true);
    free(added.items);
    return is_patched;
}
