// The general entry of a hook under a budget: takes readings (budget.h), and unpatches a function
// that has been throttled.
#include "collector/budget/budget.h"
#include "collector/modules/withdrawal.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/system/random.h"
#include "collector/trace/call.h"
#include "collector/trace/thread.h"

enum {
    // The distance between readings is random, so that it falls in step with no loop.
    LEAST_DISTANCE = 8,
    DISTANCES = 16,
    // Anything longer is taken to include an interrupt, or a wait for the CPU.
    LONGEST_ENTRY_NS = 5000,
    LONGEST_GUARD_NS = 1000000,
};

// Threads fill it without a lock. A review may so see a reading of the window before, which only
// adds to the noise.
static struct {
    uint32_t count;
    BudgetReading readings[BUDGET_WINDOW];
} window;

static bool is_window_full(void)
{
    return __atomic_load_n(&window.count, __ATOMIC_RELAXED) >= BUDGET_WINDOW;
}

static void review(Thread *thread)
{
    Guard guard = guard_enter_locked();
    if (hooks_are_armed && is_window_full()) {
        budget_review(window.readings);
        __atomic_store_n(&window.count, 0, __ATOMIC_RELAXED);
    }
    guard_leave(guard);
    thread_log_pause(thread);
}

static void unpatch(Hook *hook, Thread *thread)
{
    Guard guard = guard_enter_locked();
    if (hooks_are_armed && hook->metering == HOOK_THROTTLED) {
        // The program may have switched it on again.
        if (!hook_is_on(hook))
            withdrawal_unpatch(hook);
        __atomic_store_n(&hook->metering, HOOK_METERED, __ATOMIC_RELAXED);
        hook_update(hook);
    }
    guard_leave(guard);
    if (thread)
        thread_log_pause(thread);
}

static uint64_t read_clock_in_order(void)
{
    arch_await_earlier();
    uint64_t now = clock_read();
    arch_await_earlier();
    return now;
}

// Enters as the call would have if it were not measured, so with the same cache misses.
static Resumption enter_as_usual(const Hook *hook, ArchRegisters *registers)
{
    uintptr_t stub = hook_enters_quickly(hook)
                         ? trace_enter_quick(hook->id, arch_stack_position(registers),
                                             arch_return_address(registers))
                         : 0;
    return stub ? (Resumption){stub, true} : trace_enter_general(hook->id, registers);
}

// All that can come first does, as the call's own time runs from its entry.
static Resumption enter_measured(const Hook *hook, ArchRegisters *registers)
{
    BudgetReading spare;
    uint32_t index = __atomic_fetch_add(&window.count, 1, __ATOMIC_RELAXED);
    BudgetReading *reading = index < BUDGET_WINDOW ? &window.readings[index] : &spare;
    // Before a thread's first reading lies its start, or the recording's, which no hook can save.
    uint64_t guarded_ns = local.calls_per_reading ? local.guarded_ns : 0;
    *reading = (BudgetReading){hook->id, local.calls_per_reading ?: 1,
                               .guarded_ns =
                                   guarded_ns < LONGEST_GUARD_NS ? guarded_ns : LONGEST_GUARD_NS};
    reading->position = arch_stack_position(registers);
    reading->is_quick = hook_enters_quickly(hook);
    reading->values_ns = local.values_ns;
    local.guarded_ns = local.values_ns = 0;

    uint64_t before = read_clock_in_order();
    local.calls_per_reading = LEAST_DISTANCE + random_mix(before + index) % DISTANCES;
    local.calls_to_reading = (int32_t)local.calls_per_reading - 1;
    uint64_t start = read_clock_in_order();
    Resumption resumption = enter_as_usual(hook, registers);
    uint64_t entry_ns = read_clock_in_order() - start - (start - before);
    if (entry_ns < LONGEST_ENTRY_NS && !local.guarded_ns)
        reading->entry_ns = entry_ns;
    else if (hook->capture && entry_ns < LONGEST_VALUES_NS && !local.guarded_ns)
        reading->values_ns += entry_ns * reading->calls;
    return resumption;
}

Resumption trace_enter_general_metered(uint32_t function, ArchRegisters *registers)
{
    if (thread_is_guarded() || !hooks_are_armed)
        return trace_enter_general(function, registers);
    Hook *hook = hook_get(function);
    Thread *thread = thread_find();
    if (__atomic_load_n(&hook->metering, __ATOMIC_RELAXED) == HOOK_THROTTLED) {
        unpatch(hook, thread);
        return trace_enter_general(function, registers);
    }
    if (!thread || thread->is_vfork_child || local.calls_to_reading-- > 0)
        return trace_enter_general(function, registers);
    if (is_window_full())
        review(thread);
    return hook_is_on(hook) ? enter_measured(hook, registers)
                            : trace_enter_general(function, registers);
}
