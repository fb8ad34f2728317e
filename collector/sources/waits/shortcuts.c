#include "collector/sources/waits/shortcuts.h"

#include <unistd.h>

#include "collector/runtime/clock.h"
#include "collector/sources/waits/last_wait.h"
#include "collector/sources/waits/lists.h"
#include "collector/sources/waits/objects.h"
#include "collector/sources/waits/schedule.h"
#include "collector/sources/waits/watch_private.h"

#define QUICK __attribute__((hot, noinline))

// No thread can be the waker of these, or none that needs to be told.
#define ROLES_WITHOUT_KEY                                                                          \
    (1ULL << ROLE_FILE | 1ULL << ROLE_PATH | 1ULL << ROLE_PATH_AT | 1ULL << ROLE_DISK |            \
     1ULL << ROLE_SLEEP | 1ULL << ROLE_YIELD | 1ULL << ROLE_AWAIT_SIGNAL |                         \
     1ULL << ROLE_AWAIT_CHILD | 1ULL << ROLE_MEMORY | 1ULL << ROLE_OTHER)

// Whether before_change would only forget the descriptor.
IN_LINE bool closes_quietly(uint32_t number, uint64_t now)
{
    const Descriptor *closed = descriptor_known(number);
    return number > STDERR_FILENO &&
           (!closed || (!closed->has_been_locked && waiters_are_absent(closed->wakes[0], now) &&
                        waiters_are_absent(closed->wakes[1], now)));
}

// Most quick paths call nothing but at their ends, and each kind of call has its own copy. So they
// save few registers and take few branches. `role` and `calls_routine` are constants.
IN_LINE void begin_quickly(const Probe *probe, const Context *context, Role role,
                           bool calls_routine)
{
    uint64_t now;
    Thread *thread = clock_try_read(&now) ? thread_if_ready() : NULL;
    if (UNLIKELY(!thread || thread->waits.stack_pointer || schedule_is_due(thread, now)))
        return system_calls_before(probe, context);
    const Descriptor *descriptor = NULL;
    uint64_t arguments[6];
    probed_copy_arguments(arguments, context, calls_routine);
    if (UNLIKELY((role == ROLE_FCNTL && fcntl_is_for_lock((int)arguments[1])) ||
                 (role == ROLE_CLOSE && !closes_quietly(arguments[0], now))))
        return system_calls_before(probe, context);
    if (role == ROLE_CLOSE)
        descriptor_forget(arguments[0]);
    if (role == ROLE_READ || role == ROLE_WRITE || role == ROLE_EPOLL) {
        descriptor = descriptor_known(arguments[0]);
        if (UNLIKELY(!descriptor))
            return system_calls_before(probe, context);
    }

    SystemCall *call = &open_calls_push(probe, context, calls_routine)->call;
    WaitersKey key = descriptor           ? descriptor->waits[role == ROLE_WRITE]
                     : role == ROLE_FUTEX ? find_futex_key(thread, call)
                     : role == ROLE_POLL  ? objects_expect_many(thread, call)
                                          : 0;
    // Learning what a descriptor is must not count as the wait.
    if (role == ROLE_POLL && UNLIKELY(local.pause_ns))
        now = clock_read();
    call->notes[NOTE_START] = now;
    call->notes[NOTE_KEY] = key;
    note_call(&thread->waits, call, context, key, now);
    if (__builtin_expect(key != 0, role != ROLE_FUTEX))
        waiters_enter(key, now);
    LedgerWait *wait = thread->waits.in_ledger;
    if (UNLIKELY(!wait) || (role == ROLE_FUTEX && !key) || role == ROLE_FCNTL || role == ROLE_CLOSE)
        return;
    if (role == ROLE_POLL || role == ROLE_EPOLL) {
        wait->kind = WAIT_POLL;
        wait->object = (WaitObject){0};
    } else if (descriptor) {
        last_wait_describe_transfer(wait, descriptor, role == ROLE_WRITE);
    } else {
        return last_wait_begin(thread, call);
    }
    last_wait_publish(wait, context->registers[PROBED_PC], now);
}

#define DEFINE_BEGINNINGS(name, role)                                                              \
    QUICK static void name(const Probe *probe, const Context *context)                             \
    {                                                                                              \
        begin_quickly(probe, context, role, false);                                                \
    }                                                                                              \
    QUICK static void name##_in_routine(const Probe *probe, const Context *context)                \
    {                                                                                              \
        begin_quickly(probe, context, role, true);                                                 \
    }

DEFINE_BEGINNINGS(begin_read, ROLE_READ)
DEFINE_BEGINNINGS(begin_write, ROLE_WRITE)
DEFINE_BEGINNINGS(begin_futex, ROLE_FUTEX)
DEFINE_BEGINNINGS(begin_epoll, ROLE_EPOLL)
DEFINE_BEGINNINGS(begin_poll, ROLE_POLL)
DEFINE_BEGINNINGS(begin_fcntl, ROLE_FCNTL)
DEFINE_BEGINNINGS(begin_close, ROLE_CLOSE)
DEFINE_BEGINNINGS(begin_other, ROLE_OTHER)

IN_LINE ProbeHandler *find_beginning(int number, bool calls_routine)
{
#define BEGINNINGS(name)                                                                           \
    {                                                                                              \
        name, name##_in_routine                                                                    \
    }
    static ProbeHandler *const beginnings[ROLE_UNMAP + 1][2] = {
        [ROLE_READ] = BEGINNINGS(begin_read),   [ROLE_WRITE] = BEGINNINGS(begin_write),
        [ROLE_FUTEX] = BEGINNINGS(begin_futex), [ROLE_EPOLL] = BEGINNINGS(begin_epoll),
        [ROLE_POLL] = BEGINNINGS(begin_poll),   [ROLE_SELECT] = BEGINNINGS(begin_poll),
        [ROLE_FCNTL] = BEGINNINGS(begin_fcntl), [ROLE_CLOSE] = BEGINNINGS(begin_close),
        [ROLE_OTHER] = BEGINNINGS(begin_other)};
    Role role = role_of(number);
    return beginnings[ROLES_WITHOUT_KEY >> role & 1 ? ROLE_OTHER : role][calls_routine]
               ?: system_calls_before;
}

QUICK static void begin_any(const Probe *probe, const Context *context)
{
    find_beginning(open_calls_read_number(context, false), false)(probe, context);
}

QUICK static void begin_any_in_routine(const Probe *probe, const Context *context)
{
    find_beginning(open_calls_read_number(context, true), true)(probe, context);
}

OUT_OF_LINE static void end_and_pop(OpenCall *open, unsigned place, const Context *context,
                                    uint64_t now)
{
    watch_end_call(&open->call, (int64_t)context->registers[PROBED_RESULT], context, now);
    open_calls_pop(open, place);
}

// Whether after_transfer would do nothing.
IN_LINE bool is_plain_transfer(const SystemCall *call, bool is_write, int64_t result)
{
    const Descriptor *descriptor = descriptor_known(call->arguments[0]);
    if (UNLIKELY(!descriptor || descriptor->peer_tries))
        return false;
    if (UNLIKELY(result <= 0))
        return !is_write;
    WaitersKey woken = descriptor->wakes[!is_write];
    if (__builtin_expect(woken != 0, true))
        return waiters_are_absent(woken, call->notes[NOTE_START]);
    return !is_write || call->number == SYS_write || call->number == SYS_writev ||
           (call->number == SYS_sendto && !call->arguments[4]);
}

// Whether a call has woken nobody, and has changed no more than end_quickly follows.
IN_LINE bool is_plain(const SystemCall *call, Role role, int64_t result)
{
    if (role == ROLE_READ || role == ROLE_WRITE)
        return is_plain_transfer(call, role == ROLE_WRITE, result);
    if (role == ROLE_FUTEX)
        return futex_action(call) <= FUTEX_LOCKS;
    if (role == ROLE_FCNTL)
        return !fcntl_is_for_lock((int)call->arguments[1]);
    return role == ROLE_EPOLL || role == ROLE_POLL || role == ROLE_SELECT || role == ROLE_CLOSE ||
           (ROLES_WITHOUT_KEY >> role & 1 && !maps_over(call));
}

// `role` is a constant: ROLE_NONE unless the site always makes the same call, and ROLE_POLL for any
// kind of poll.
IN_LINE void end_quickly(const Probe *probe, const Context *context, Role role)
{
    unsigned place = open_calls.top;
    OpenCall *open = open_calls_match(place, probe, context);
    Thread *thread = thread_if_ready();
    // The thread's state is of this very call: it is not nested, and no fork or stop came between.
    if (UNLIKELY(!open || !open->wants_after || !thread ||
                 thread->waits.stack_pointer != open->stack_pointer))
        return system_calls_after(probe, context);
    const SystemCall *call = &open->call;
    int64_t result = (int64_t)context->registers[PROBED_RESULT];
    // One that has neither waited nor woken needs no clock. A preemption in it is the stretch's.
    if (role || result != 0 || !is_futex_wake(call)) {
        uint64_t now;
        if (UNLIKELY(!clock_try_read(&now)))
            return system_calls_after(probe, context);
        role = role ?: role_of(call->number);
        if (UNLIKELY(!is_plain(call, role, result) ||
                     now - call->notes[NOTE_START] >= waiters.long_ns))
            return end_and_pop(open, place, context, now);
        if (role == ROLE_CLOSE)
            descriptor_forget(call->arguments[0]);
        if (role == ROLE_MEMORY)
            lists_forget();
        WaitersKey key = thread->waits.counted_in;
        thread->waits.counted_in = 0;
        if (__builtin_expect(key != 0, true))
            waiters_count_out(key);
        last_wait_end(thread);
    }
    thread->waits.stack_pointer = 0;
    open_calls_pop(open, place);
}

QUICK static void end_read(const Probe *probe, const Context *context)
{
    end_quickly(probe, context, ROLE_READ);
}

QUICK static void end_write(const Probe *probe, const Context *context)
{
    end_quickly(probe, context, ROLE_WRITE);
}

QUICK static void end_poll(const Probe *probe, const Context *context)
{
    end_quickly(probe, context, ROLE_POLL);
}

QUICK static void end_any(const Probe *probe, const Context *context)
{
    end_quickly(probe, context, ROLE_NONE);
}

SystemCallHandlers shortcuts_find(SiteFacts site)
{
    if (site.number < 0)
        return (SystemCallHandlers){site.calls_routine ? begin_any_in_routine : begin_any, end_any};
    Role role = role_of(site.number);
    return (SystemCallHandlers){find_beginning(site.number, site.calls_routine),
                                role == ROLE_READ    ? end_read
                                : role == ROLE_WRITE ? end_write
                                : role == ROLE_POLL || role == ROLE_SELECT || role == ROLE_EPOLL
                                    ? end_poll
                                    : end_any};
}
