#include "collector/modules/shared_throttles.h"

#include "collector/modules/loader.h"
#include "collector/modules/switching.h"
#include "collector/output/hook_list.h"
#include "collector/output/session.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/settings.h"

static Hook *find_hook(const Module *module, uint64_t address)
{
    return module->map ? table_find(&module->hooks, offsetof(Hook, address), address) : NULL;
}

// An entry of the session's table: part of the module's hash, and the function's ELF address.
static uint64_t entry_of(const Module *module, uint32_t address)
{
    return (module->hash | 1) << 32 | address;
}

// Returns the place that has the entry or is the first free one, or NULL.
static uint64_t *find_place(uint64_t entry)
{
    uint64_t *all = session_to_change()->throttled;
    for (uint64_t *place = all; place < all + SESSION_THROTTLED; place++) {
        uint64_t found = __atomic_load_n(place, __ATOMIC_RELAXED);
        if (!found || found == entry)
            return place;
    }
    return NULL;
}

bool shared_throttles_add(const Hook *hook)
{
    if (hook->address > UINT32_MAX || !hook_list_is_shared())
        return false;
    const Module *module = loader_modules();
    while (module && find_hook(module, hook->address) != hook)
        module = module->next;
    if (!module)
        return false;
    uint64_t entry = entry_of(module, hook->address), *place = find_place(entry);
    if (place && *place == entry)
        return true;
    // The line comes first, so that no process has the hook off unless readers know of it.
    if (!place || !hook_list_share_throttle(hook->id, clock_read()))
        return false;
    while (place && *place != entry && !__sync_bool_compare_and_swap(place, 0, entry))
        place = find_place(entry);
    return true;
}

static void throttle_all(void)
{
    if (!settings.budget_ppm || !hooks_are_armed)
        return;
    const uint64_t *all = session->throttled;
    for (const Module *module = loader_modules(); module && *all; module = module->next) {
        for (size_t i = 0; i < SESSION_THROTTLED && module->hooks->count && all[i]; i++) {
            uint32_t address = all[i];
            Hook *hook = all[i] == entry_of(module, address) ? find_hook(module, address) : NULL;
            if (hook && hook->metering == HOOK_METERED && hook_is_on(hook))
                switching_throttle_quietly(hook);
        }
    }
}

const Component shared_throttles_component = {.start = throttle_all, .after_fork = throttle_all};
