#include "collector/sources/waits/watch.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/runtime/clock.h"
#include "collector/sources/waits/futexes.h"
#include "collector/sources/waits/last_wait.h"
#include "collector/sources/waits/lists.h"
#include "collector/sources/waits/objects.h"
#include "collector/sources/waits/polls.h"
#include "collector/sources/waits/proc.h"
#include "collector/sources/waits/roles.h"
#include "collector/sources/waits/schedule.h"
#include "collector/sources/waits/wakes.h"
#include "collector/sources/waits/watch_private.h"

// A signal frame is larger on both CPUs.
enum { SMALLEST_SIGNAL_FRAME = 1024 };

bool watch_wants(int number)
{
    return role_of(number) != ROLE_NONE;
}

// A vfork child has descriptors of its own, but our memory.
OUT_OF_LINE Thread *watch_find_thread(void)
{
    if (local.is_agent)
        return NULL;
    Thread *thread = thread_find();
    return thread_is_vfork_child() ? NULL : thread ?: thread_create();
}

void watch_abandon_call(Thread *thread)
{
    WaitersKey key = __atomic_exchange_n(&thread->waits.counted_in, 0, __ATOMIC_RELAXED);
    if (key)
        waiters_count_out(key);
    last_wait_end(thread);
    thread->waits.stack_pointer = 0;
}

OUT_OF_LINE static void before_change(Thread *thread, const SystemCall *call,
                                      const Context *context, uint64_t now)
{
    const uint64_t *arguments = call->arguments;
    Role role = role_of(call->number);
    uint32_t number = arguments[role == ROLE_DUPLICATE];
    if (role == ROLE_DUPLICATE || role == ROLE_CLOSE_RANGE ||
        (role == ROLE_CLOSE && number <= STDERR_FILENO))
        proc_stand_back(now);
    const Descriptor *closed =
        role == ROLE_CLOSE || role == ROLE_DUPLICATE ? descriptor_known(number) : NULL;
    if (closed) {
        wakes_by_closing(&(Moment){thread, call, context, now, now}, closed);
        descriptor_forget(number);
    }
    if (role == ROLE_UNMAP)
        futexes_forget(arguments[0], call->number == SYS_shmdt ? 1 : arguments[1]);
}

static void after_change(const SystemCall *call, Role role, int64_t result)
{
    const uint64_t *arguments = call->arguments;
    if (role == ROLE_MEMORY || role == ROLE_UNMAP)
        lists_forget();
    if (role == ROLE_EPOLL_CONTROL && result == 0)
        polls_change_epoll(call);
    else if (role == ROLE_CLOSE_RANGE)
        descriptors_forget(arguments[0], arguments[1]);
    else if (role == ROLE_DUPLICATE)
        descriptor_forget(arguments[1]);
    else if (role == ROLE_BIND || role == ROLE_CONNECT || role == ROLE_CLOSE)
        descriptor_forget(arguments[0]);
    else if (maps_over(call))
        futexes_forget(arguments[0], arguments[1]);
}

// Returns whether the thread is in a signal handler on top of its last call.
OUT_OF_LINE static bool settle_last_call(Thread *thread, uint64_t stack_pointer)
{
    if (stack_pointer + SMALLEST_SIGNAL_FRAME < thread->waits.stack_pointer)
        return true;
    watch_abandon_call(thread);
    return false;
}

bool watch_before(SystemCall *call, const Context *context)
{
    Thread *thread = thread_if_ready() ?: watch_find_thread();
    if (!thread)
        return false;
    Role role = role_of(call->number);
    WaitersKey key;
    if (role == ROLE_READ || role == ROLE_WRITE) {
        const Descriptor *descriptor = descriptor_find(call->arguments[0]);
        key = descriptor ? descriptor->waits[role == ROLE_WRITE] : 0;
    } else {
        key = role == ROLE_FUTEX ? find_futex_key(thread, call) : objects_expect(thread, call);
    }
    uint64_t now = clock_read();
    WaitState *state = &thread->waits;
    bool is_nested =
        state->stack_pointer && settle_last_call(thread, context->registers[PROBED_SP]);
    if (role > ROLE_EPOLL_CONTROL || schedule_is_due(thread, now)) {
        if (role > ROLE_EPOLL_CONTROL)
            before_change(thread, call, context, now);
        if (schedule_is_due(thread, now) && !is_nested)
            recorder_write_stretch(thread);
        now = clock_read();
    }
    call->notes[NOTE_START] = now;
    call->notes[NOTE_KEY] = key | (is_nested ? IS_NESTED : 0);
    if (!is_nested) {
        note_call(state, call, context, key, now);
        last_wait_begin(thread, call);
    }
    if (key)
        waiters_enter(key, now);
    return true;
}

static inline void after_transfer(const Moment *moment, bool is_write, int64_t result)
{
    const SystemCall *call = moment->call;
    const Descriptor *descriptor = descriptor_known(call->arguments[0]);
    if (UNLIKELY(descriptor && descriptor->peer_tries && result > 0))
        descriptor = descriptor_retry(call->arguments[0]);
    if (!descriptor)
        return;
    WaitersKey woken = descriptor->wakes[!is_write];
    if (UNLIKELY(result > 0 && woken && waiters_are_there(woken, moment->start_ns, moment->end_ns)))
        wakes_by_descriptor(moment, descriptor, !is_write);
    if (!is_write)
        return;
    if (UNLIKELY(descriptor->edge_watcher && result == -EAGAIN))
        waiters_watch(descriptor->waits[1], descriptor->edge_watcher);
    // A datagram may name where it goes.
    if (UNLIKELY(!woken && descriptor->object.type == OBJECT_SOCKET))
        wakes_after_call(moment, result);
}

// A call that cannot block is long only by preemption, which is not read before the stretch is due.
static inline bool may_have_wait(const Moment *moment)
{
    return moment->end_ns - moment->start_ns >= recorder_facts.threshold_ns &&
           (!is_futex_wake(moment->call) || schedule_is_due(moment->thread, moment->end_ns));
}

void watch_end_call(const SystemCall *call, int64_t result, const Context *context, uint64_t now)
{
    Thread *thread = thread_if_ready() ?: watch_find_thread();
    if (UNLIKELY(!thread))
        return;
    Moment moment = {thread, call, context, call->notes[NOTE_START], now};
    SystemCall earlier;
    WaitersKey key = call->notes[NOTE_KEY];
    WaitState *state = &thread->waits;
    if (UNLIKELY(!call->was_seen_beginning || moment.start_ns < thread->start_ns)) {
        // Its notes, if any, are an earlier recording's, or from before a fork in a handler.
        earlier = *call;
        earlier.was_seen_beginning = false;
        moment.call = &earlier;
        moment.start_ns = recorder_facts.start_ns;
        key = 0;
    } else if (!UNLIKELY(call->notes[NOTE_KEY] & IS_NESTED)) {
        key = state->counted_in;
        state->counted_in = 0;
    }
    // The counters of two CPUs may be a few ticks apart.
    if (UNLIKELY(moment.start_ns > now))
        moment.start_ns = now;
    if (key)
        waiters_leave(key, moment.start_ns, now);

    Role role = role_of(call->number);
    if (role == ROLE_READ || role == ROLE_WRITE) {
        after_transfer(&moment, role == ROLE_WRITE, result);
    } else if (role != ROLE_EPOLL && moment.call == call) {
        after_change(call, role, result);
        wakes_after_call(&moment, result);
    }
    if (UNLIKELY(may_have_wait(&moment)))
        recorder_write_wait(&moment, result);
    if (!UNLIKELY(call->notes[NOTE_KEY] & IS_NESTED)) {
        last_wait_end(thread);
        state->stack_pointer = 0;
    }
}

void watch_after(const SystemCall *call, int64_t result, const Context *context)
{
    watch_end_call(call, result, context, clock_read());
}
