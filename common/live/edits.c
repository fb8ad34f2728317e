#include "common/live/edits.h"

#include <stdlib.h>

// The vDSO's frames are smaller than this.
enum { VDSO_STACK_SIZE = 256, STACK_ALIGNMENT = 16 };

static int compare_edits(const void *left_item, const void *right_item)
{
    const LiveEdit *const *left = left_item, *const *right = right_item;
    return ((*left)->address > (*right)->address) - ((*left)->address < (*right)->address);
}

void live_plan_sort(LivePlan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        plan->sorted[i] = &plan->edits[i];
    qsort(plan->sorted, plan->count, sizeof(const LiveEdit *), compare_edits);
}

static int compare_pc_with_edit(const void *key, const void *item)
{
    uint64_t pc = *(const uint64_t *)key;
    const LiveEdit *edit = *(const LiveEdit *const *)item;
    return pc < edit->address ? -1 : pc - edit->address >= edit->size;
}

static uint64_t moved(const LivePlan *plan, uint64_t pc)
{
    const LiveEdit *const *edit =
        bsearch(&pc, plan->sorted, plan->count, sizeof(const LiveEdit *), compare_pc_with_edit);
    return edit ? pc + (*edit)->moves[pc - (*edit)->address] : pc;
}

static bool holds(LiveRange range, uint64_t address)
{
    return address - range.start < range.size;
}

static bool is_collectors(const LiveCollector *collector, uint64_t pc)
{
    return holds(collector->code, pc) && !holds(collector->harmless, pc) &&
           !holds(collector->waiting, pc);
}

static bool runs_collector(const LiveCollector *collector, const LiveMemory *memory,
                           LiveThread thread)
{
    if (!holds(collector->vdso, thread.pc))
        return is_collectors(collector, thread.pc);
    size_t size;
    const uint64_t *words = (const uint64_t *)memory->view(memory->context, thread.sp & -8, &size);
    for (size_t i = 0; i < size / 8 && i < VDSO_STACK_SIZE / 8; i++)
        if (is_collectors(collector, words[i]))
            return true;
    return is_collectors(collector, thread.link);
}

bool live_find_frame(const LiveMemory *memory, uint64_t *address, LiveThread *interrupted)
{
    size_t size;
    const uint8_t *stack = memory->view(memory->context, *address, &size);
    for (size_t at = 0; at + CONTEXT_HEAD_SIZE <= size; at += STACK_ALIGNMENT) {
        const ucontext_t *frame = (const ucontext_t *)(stack + at);
        if (context_is_signal_frame(frame, *address + at) &&
            (uintptr_t)frame->uc_link != LIVE_OWN_FRAME) {
            *address += at;
            *interrupted = (LiveThread){context_pc(frame), context_sp(frame), context_link(frame)};
            return true;
        }
    }
    return false;
}

bool live_clear_way(const LivePlan *plan, const LiveMemory *memory, LiveThread *thread)
{
    bool is_inside = runs_collector(&plan->collector, memory, *thread);
    thread->pc = moved(plan, thread->pc);

    // A handler may run on another stack than the code that it interrupted.
    uint64_t stacks[LIVE_MOST_STACKS] = {thread->sp};
    for (size_t i = 0, count = 1; i < count; i++) {
        LiveThread interrupted;
        for (uint64_t address = stacks[i] & -STACK_ALIGNMENT;
             live_find_frame(memory, &address, &interrupted); address += STACK_ALIGNMENT) {
            is_inside |= runs_collector(&plan->collector, memory, interrupted);
            uint64_t pc = moved(plan, interrupted.pc);
            if (pc != interrupted.pc)
                memory->store(memory->context, address + CONTEXT_PC_OFFSET, pc);
            if (interrupted.sp - address > LIVE_STACK_REACH && count < LIVE_MOST_STACKS)
                stacks[count++] = interrupted.sp;
        }
    }
    return is_inside;
}
