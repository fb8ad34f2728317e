#include "collector/sources/heap/heap.h"

#include <time.h>

#include "collector/output/journal.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/reserved_signal.h"
#include "collector/runtime/settings.h"
#include "collector/sources/heap/allocators.h"
#include "collector/sources/heap/blocks.h"
#include "collector/sources/heap/folding.h"
#include "collector/stacks/stack_ids.h"
#include "collector/system/random.h"
#include "collector/trace/hook.h"
#include "collector/trace/thread.h"

static _Thread_local struct {
    uint64_t countdown; // bytes before the next sampled one; 0 while a sampled call is open
    uint64_t random;
    uint32_t round; // for which the countdown was drawn

    // The sampled call that is open.
    uintptr_t position; // 0 for none
    HeapRequest request;

    uintptr_t resized; // the block of the open call that resizes in place, sampled or not
    uint64_t new_size;
    uintptr_t default_arena;
} own __attribute__((tls_model("initial-exec")));

// Changes when the profile starts or stops, and in a forked child, whose draws must be its own.
static uint32_t current_round;
static uint64_t interval; // 0 while off

static void start(void)
{
    if (!settings.heap_interval)
        return;
    journal_open(JOURNAL_OF_HEAP, settings.heap_interval);
    interval = settings.heap_interval;
    current_round++;
}

static void end_round(void)
{
    if (!interval)
        return;
    current_round++;
    blocks_forget();
    folding_forget();
}

static void stop(void)
{
    end_round();
    interval = 0;
}

const Component heap_profile_component = {
    .prepare = allocators_subscribe, .start = start, .stop = stop, .after_fork = end_round};

static uint64_t draw(void)
{
    return interval ? random_exponential(random_next(&own.random), interval) : UINT64_MAX;
}

__attribute__((noinline)) static void enter_slowly(ArchRegisters *registers,
                                                   const HeapRequest *request)
{
    // The distribution has no memory, so a countdown may be drawn anew at any time.
    if (own.round != current_round || own.position) {
        if (own.round != current_round)
            own.random = random_mix(clock_read_system(CLOCK_MONOTONIC) ^ (uintptr_t)&own);
        own.round = current_round;
        own.position = 0;
        own.countdown = draw();
    }
    uint64_t bytes = request->size ?: 1;
    if (own.countdown >= bytes) {
        own.countdown -= bytes;
        return;
    }
    own.countdown = 0;
    own.position = arch_stack_position(registers);
    own.request.size = request->size;
    own.request.result = request->result;
    own.request.arena = request->arena ?: own.default_arena;
}

bool heap_profile_try_pass(uint64_t size)
{
    if (__builtin_expect(own.countdown <= size || !size || own.round != current_round, false))
        return false;
    own.countdown -= size;
    return true;
}

void heap_profile_enter(ArchRegisters *registers, const HeapRequest *request)
{
    if (!heap_profile_try_pass(request->size))
        enter_slowly(registers, request);
}

bool heap_profile_wants_exit(void)
{
    return own.position;
}

static void write_allocation(const Stack *stack, uintptr_t address, const HeapRequest *request)
{
    uint32_t id = stack ? stack_intern(JOURNAL_OF_HEAP, stack) : 0;
    JournalAllocation *allocation = id ? folding_take_record() : NULL;
    if (!allocation || !blocks_add(address, request->arena, allocation)) {
        journal_count_lost(JOURNAL_OF_HEAP, 1);
        return;
    }
    allocation->tid = sys_call(SYS_gettid);
    allocation->stack = id;
    allocation->size = request->size;
    journal_publish(&allocation->record, JOURNAL_ALLOCATION);
}

// The block was freed, or is found to have been.
static void end_block(uintptr_t address)
{
    JournalAllocation *allocation = blocks_remove(address);
    if (!allocation)
        return;
    guard_pass_gate();
    __atomic_store_n(&allocation->freed_ns, clock_read() ?: 1, __ATOMIC_RELAXED);
    folding_note_freed(allocation);
}

typedef struct {
    uintptr_t address;
    const Context *context;
} Sampled;

static void record_sampled(Unwinder *unwinder, void *argument)
{
    const Sampled *sampled = argument;
    const Stack *stack = unwind_from(unwinder, sampled->context);
    Guard guard = guard_enter_locked();
    end_block(sampled->address);
    write_allocation(stack, sampled->address, &own.request);
    guard_leave(guard);
}

static void record_from(Context *context, void *address)
{
    unwind_lend(record_sampled, &(Sampled){(uintptr_t)address, context});
}

// Returns whether the call that ends was sampled, and is to be recorded.
static bool end_call(ArchRegisters *registers)
{
    if (own.position != arch_stack_position(registers))
        return false;
    own.position = 0;
    own.countdown = draw();
    return interval && hooks_are_recording && !thread_is_vfork_child();
}

static void record_block(uintptr_t address)
{
    Guard guard = guard_enter();
    reserved_signal_block();
    arch_with_context(record_from, (void *)address);
    guard_leave(guard);
}

void heap_profile_exit(ArchRegisters *registers)
{
    if (!end_call(registers))
        return;
    uintptr_t address = arch_results(registers)[0];
    if (own.request.result)
        address = (int)address == 0 ? *own.request.result : 0;
    if (address)
        record_block(address);
}

void heap_profile_miss_exit(ArchRegisters *registers)
{
    if (!end_call(registers))
        return;
    Guard guard = guard_enter_locked();
    journal_count_lost(JOURNAL_OF_HEAP, 1);
    guard_leave(guard);
}

__attribute__((noinline)) static void free_slowly(uintptr_t address)
{
    if (!blocks_hold(address))
        return;
    Guard guard = guard_enter_locked();
    end_block(address);
    guard_leave(guard);
}

void heap_profile_free(uintptr_t address)
{
    if (__builtin_expect(blocks_may_hold(address), false))
        free_slowly(address);
}

void heap_profile_enter_resize(ArchRegisters *registers, uintptr_t address, uint64_t size)
{
    own.resized = address;
    own.new_size = size;
    heap_profile_enter(registers, &(HeapRequest){.size = size});
}

void heap_profile_exit_resize(ArchRegisters *registers)
{
    bool is_sampled = end_call(registers);
    uintptr_t address = own.resized, result = arch_results(registers)[0];
    own.resized = 0;
    if (!address || !result || result < own.new_size)
        return;
    heap_profile_free(address);
    if (is_sampled)
        record_block(address);
}

void heap_profile_set_default_arena(uintptr_t arena)
{
    own.default_arena = arena;
}

void heap_profile_end_arena(uintptr_t arena, bool frees_blocks)
{
    if (!arena)
        return;
    if (own.default_arena == arena)
        own.default_arena = 0;
    Guard guard = guard_enter_locked();
    blocks_dissolve_arena(arena, frees_blocks ? end_block : NULL);
    guard_leave(guard);
}
