#include "collector/sources/waits/open_waits.h"

#include <string.h>

#include "collector/modules/earlier_calls.h"
#include "collector/runtime/clock.h"
#include "collector/runtime/settings.h"
#include "collector/sources/waits/futexes.h"
#include "collector/sources/waits/objects.h"
#include "collector/sources/waits/recorder.h"
#include "collector/sources/waits/roles.h"
#include "collector/sources/waits/wakes.h"
#include "collector/system/kernel_copy.h"
#include "collector/system/tasks.h"

typedef struct {
    Thread *writer;
    Unwinder *unwinder;
} Search;

static void write_open(const Search *search, const SystemCall *call, const Context *context,
                       WaitRecord wait)
{
    uint64_t now = clock_read();
    wait.end_ns = now < settings.duration_ns ? now : settings.duration_ns;
    wait.flags |= WAIT_IS_OPEN;
    if (wait.end_ns < wait.start_ns + recorder_facts.threshold_ns)
        return;
    char name[WAIT_LONGEST_NAME + 1];
    objects_describe(search->writer->pid, call, RESULT_PENDING, &wait, name);
    if (wait.kind != WAIT_CPU)
        recorder_put(search->writer, WAITS_WAIT, &wait, unwind_from(search->unwinder, context),
                     name);
}

static Context noted_context(const WaitState *state)
{
    Context context = {0};
    context.registers[arch_conventions.link] = state->link;
    context.registers[arch_conventions.frame_pointer] = state->frame_pointer;
    context.registers[arch_conventions.sp] = state->stack_pointer;
    context.registers[arch_conventions.pc] = state->pc;
    return context;
}

static void write_noted(const Search *search, const Thread *thread, const uint64_t *arguments)
{
    const WaitState *state = &thread->waits;
    SystemCall call = {.number = state->number};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    Context context = noted_context(state);
    write_open(search, &call, &context,
               (WaitRecord){.start_ns = state->start_ns, .tid = thread->tid});
}

// Returns the key of the waits that the call can end, or 0.
static WaitersKey describe_wake(uint32_t pid, const SystemCall *call, WaitRecord *wake)
{
    Role role = role_of(call->number);
    const Descriptor *target = role == ROLE_WRITE ? descriptor_known(call->arguments[0]) : NULL;
    if (target) {
        *wake = wake_of_descriptor(target, false);
        return target->wakes[0];
    }
    if (role != ROLE_FUTEX || futex_action(call) != FUTEX_WAKES)
        return 0;
    char name[WAIT_LONGEST_NAME + 1];
    uint64_t address = call->arguments[0];
    *wake = (WaitRecord){.object = futex_identify(pid, address, futex_is_private(call), name),
                         .address = address,
                         .count = call->arguments[2],
                         .kind = WAIT_FUTEX};
    return futex_key(pid, address, futex_is_private(call));
}

// A waker often loses its CPU to the thread that it has woken, and that may be the one that ends
// the process. It may go on at any moment, and then writes the wake again.
static void write_if_waking(const Search *search, const Thread *thread)
{
    WaitState state = thread->waits;
    SystemCall call = {.number = state.number};
    struct iovec arguments = {(void *)state.arguments, sizeof call.arguments};
    if (!state.stack_pointer ||
        kernel_copy(call.arguments, arguments.iov_len, &arguments, 1) < arguments.iov_len)
        return;
    WaitRecord wake;
    WaitersKey key = describe_wake(thread->pid, &call, &wake);
    uint64_t now = clock_read();
    if (!key || now > settings.duration_ns || !waiters_are_there(key, state.start_ns, now))
        return;
    wake.start_ns = state.start_ns;
    wake.end_ns = now;
    wake.tid = thread->tid;
    Context context = noted_context(&state);
    const Stack *stack = unwind_from(search->unwinder, &context);
    if (__atomic_load_n(&thread->waits.stack_pointer, __ATOMIC_ACQUIRE) == state.stack_pointer &&
        __atomic_load_n(&thread->waits.start_ns, __ATOMIC_RELAXED) == state.start_ns)
        recorder_put(search->writer, WAITS_WAKE, &wake, stack, "");
}

static bool is_noted(const WaitState *state, const Wait *seen)
{
    return state->stack_pointer == seen->sp ||
           (earlier_call_is_at(seen, state->stack_pointer) &&
            role_of(state->number) == role_of((int)seen->number));
}

static void write_earlier(const Search *search, uint32_t tid, const Wait *seen)
{
    SystemCall call = {.number = (int32_t)seen->number};
    memcpy(call.arguments, seen->arguments, sizeof call.arguments);
    Context context = {0};
    context.registers[arch_conventions.sp] = seen->sp;
    context.registers[arch_conventions.pc] = seen->pc - arch_conventions.system_call_size;
    write_open(
        search, &call, &context,
        (WaitRecord){.start_ns = recorder_facts.start_ns, .tid = tid, .flags = WAIT_BEGAN_EARLIER});
}

// What the thread has noted may be a call that it has jumped out of, so the kernel is asked too.
static void write_if_waiting(uint32_t tid, void *search)
{
    const Thread *thread = threads_first();
    while (thread && thread->tid != tid)
        thread = thread->next;
    Wait seen;
    if (!earlier_calls_read(tid, &seen) || !role_of((int)seen.number)) {
        if (thread)
            write_if_waking(search, thread);
        return;
    }
    if (!thread || !thread->waits.next_reading_ns)
        write_earlier(search, tid, &seen);
    else if (is_noted(&thread->waits, &seen))
        write_noted(search, thread, seen.arguments);
}

static void write_all(Unwinder *unwinder, void *writer)
{
    Search search = {writer, unwinder};
    recorder_put_facts(writer);
    // A signal handler that ends the process has interrupted this one.
    if (search.writer->waits.stack_pointer)
        write_noted(&search, writer, search.writer->waits.arguments);
    tasks_visit_others(write_if_waiting, &search);
}

void open_waits_write(Thread *writer)
{
    recorder_run(write_all, writer);
}
