// A timed function hands its stub, as the return address, to whatever it ends by jumping to.
#include "common/patch/backend.h"
#include "common/patch/names.h"

enum { MAX_TAIL_DEPTH = 3 };

static ReturnUse use_by_rule(const PatchNameRule *rule)
{
    return rule->binds_tail_callers ? RETURN_READ : RETURN_UNUSED;
}

ReturnUse patch_import_use(const PatchPlanner *planner, uint64_t slot)
{
    const char *name = elf_image_import_at(planner->image, slot);
    const PatchNameRule *rule = name ? patch_name_rule(name) : NULL;
    return rule ? use_by_rule(rule) : RETURN_UNUSED;
}

typedef struct {
    uint64_t address;
    const PatchNameRule *rule;
} RuleSearch;

static void find_rule(const ElfFunction *function, void *context)
{
    RuleSearch *search = context;
    if (function->address == search->address && !search->rule)
        search->rule = patch_name_rule(function->name);
}

static ReturnUse examine(PatchPlanner *planner, uint64_t target)
{
    uint64_t slot = planner->backend->import_slot(planner->image, target);
    if (slot)
        return patch_import_use(planner, slot);
    PatchFunction function;
    if (!patch_function_locate(planner, target, 0, &function))
        return RETURN_UNUSED;

    ReturnUse tail_use = RETURN_UNUSED;
    ReturnUse use = planner->backend->return_use(planner, &function, &tail_use);
    use = return_use_max(use, tail_use);
    if (use == RETURN_UNUSED)
        return use;
    // This is rare, so it can afford a pass over the symbols.
    RuleSearch search = {.address = target};
    elf_image_each_function(planner->image, find_rule, &search);
    return search.rule ? use_by_rule(search.rule) : use;
}

ReturnUse patch_tail_call_use(PatchPlanner *planner, uint64_t target)
{
    size_t index = (target * UINT64_C(0x9e3779b97f4a7c15) >> 32) % PATCH_TAIL_CACHE_SIZE;
    if (planner->tail_cache[index].target == target)
        return planner->tail_cache[index].use;
    if (planner->tail_depth == MAX_TAIL_DEPTH)
        return RETURN_UNUSED;
    planner->tail_depth++;
    ReturnUse use = examine(planner, target);
    planner->tail_depth--;
    planner->tail_cache[index].target = target;
    planner->tail_cache[index].use = use;
    return use;
}
