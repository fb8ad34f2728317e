#include "collector/sources/waits/wakes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/sem.h>
#include <sys/socket.h>

#include "collector/sources/waits/futexes.h"
#include "collector/sources/waits/objects.h"
#include "collector/sources/waits/roles.h"
#include "collector/sources/waits/sockets.h"

static bool are_there(const Moment *moment, WaitersKey key)
{
    return waiters_are_there(key, moment->start_ns, moment->end_ns);
}

static void wake_if_awaited(const Moment *moment, WaitKind kind, WaitObject object)
{
    if (object.type && are_there(moment, waiters_key(object)))
        recorder_write_wake(moment, &(WaitRecord){.kind = kind, .object = object}, false);
}

WaitRecord wake_of_descriptor(const Descriptor *descriptor, bool for_room)
{
    WaitRecord wake = {.object = descriptor->object,
                       .kind = descriptor->kind,
                       .flags = descriptor->is_vague ? WAIT_IS_VAGUE : 0};
    wake.object.id = descriptor->peer;
    wake.object.for_room = for_room;
    return wake;
}

void wakes_by_descriptor(const Moment *moment, const Descriptor *descriptor, bool for_room)
{
    WaitRecord wake = wake_of_descriptor(descriptor, for_room);
    recorder_write_wake(moment, &wake, false);
}

static void wake_one_way(const Moment *moment, const Descriptor *descriptor, bool for_room)
{
    if (descriptor && descriptor->wakes[for_room] && are_there(moment, descriptor->wakes[for_room]))
        wakes_by_descriptor(moment, descriptor, for_room);
}

static void wake_both_ways(const Moment *moment, const Descriptor *descriptor)
{
    wake_one_way(moment, descriptor, false);
    wake_one_way(moment, descriptor, true);
}

void wakes_by_closing(const Moment *moment, const Descriptor *descriptor)
{
    if (descriptor->object.type != OBJECT_EVENTFD)
        wake_both_ways(moment, descriptor);
    if (descriptor->has_been_locked)
        wake_if_awaited(moment, WAIT_LOCK, descriptor_lock(descriptor));
}

static void wake_futex(const Moment *moment, uint64_t address, uint32_t count)
{
    bool is_private = futex_is_private(moment->call);
    if (are_there(moment, futex_key(moment->thread->pid, address, is_private)))
        recorder_write_wake(moment,
                            &(WaitRecord){.kind = WAIT_FUTEX, .address = address, .count = count},
                            is_private);
}

static void after_futex(const Moment *moment, int64_t result)
{
    const uint64_t *arguments = moment->call->arguments;
    FutexAction action = futex_action(moment->call);
    if (action == FUTEX_UNLOCKS)
        wake_futex(moment, arguments[0], 1);
    if (action != FUTEX_WAKES || !result)
        return;
    wake_futex(moment, arguments[0], result);
    if (((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAKE_OP)
        wake_futex(moment, arguments[4], result);
}

static void after_file_lock(const Moment *moment, bool gives_way)
{
    Descriptor *descriptor = descriptor_find(moment->call->arguments[0]);
    if (!descriptor)
        return;
    descriptor->has_been_locked = true;
    if (gives_way)
        wake_if_awaited(moment, WAIT_LOCK, descriptor_lock(descriptor));
}

static void after_fcntl(const Moment *moment)
{
    if (fcntl_is_for_lock((int)moment->call->arguments[1]))
        after_file_lock(moment,
                        ((const struct flock *)moment->call->arguments[2])->l_type == F_UNLCK);
}

static void after_semaphores(const Moment *moment)
{
    const uint64_t *arguments = moment->call->arguments;
    const struct sembuf *changes = (const struct sembuf *)arguments[1];
    for (uint32_t i = 0; i < (uint32_t)arguments[2]; i++)
        if (changes[i].sem_op > 0)
            wake_if_awaited(
                moment, WAIT_LOCK,
                wait_object(OBJECT_SEMAPHORE, (uint32_t)arguments[0], changes[i].sem_num));
}

// Sending costs the kernel more than the record does us, so nobody is asked.
static void after_signal(const Moment *moment)
{
    const SystemCall *call = moment->call;
    int32_t pid = (int32_t)call->arguments[0], tid = 0, signal = (int32_t)call->arguments[1];
    if (call->number == SYS_tgkill || call->number == SYS_rt_tgsigqueueinfo) {
        tid = signal;
        signal = (int32_t)call->arguments[2];
    } else if (call->number == SYS_tkill) {
        tid = pid;
        pid = (int32_t)moment->thread->pid;
    } else if (call->number == NUMBER_PIDFD_SEND_SIGNAL) {
        const Descriptor *process = descriptor_find(pid);
        pid = process && process->object.type == OBJECT_PROCESS ? (int32_t)process->object.id : 0;
    }
    if (signal && pid > 0 && (uint32_t)tid != moment->thread->tid)
        recorder_write_wake(moment,
                            &(WaitRecord){.object = wait_object(OBJECT_SIGNAL, 0, pid),
                                          .peer = tid,
                                          .count = signal},
                            false);
}

static void wake_at(const Moment *moment, uint64_t address, uint32_t length)
{
    if (address && length)
        wake_if_awaited(moment, WAIT_SOCKET, socket_at((const void *)address, length));
}

// What a call that succeeded points to has just been read by the kernel.
void wakes_after_call(const Moment *moment, int64_t result)
{
    const SystemCall *call = moment->call;
    const uint64_t *arguments = call->arguments;
    const struct msghdr *message = (const struct msghdr *)arguments[1];
    Role role = role_of(call->number);
    if (result < 0 && (role != ROLE_CONNECT || result != -EINPROGRESS))
        return;
    switch (role) {
    case ROLE_FUTEX:
        return after_futex(moment, result);
    case ROLE_WRITE:
        if (call->number == SYS_sendto)
            wake_at(moment, arguments[4], arguments[5]);
        else if (call->number == SYS_sendmsg || (call->number == SYS_sendmmsg && result))
            wake_at(moment, (uintptr_t)message->msg_name, message->msg_namelen);
        return;
    case ROLE_SPLICE:
        if (call->number != SYS_tee)
            wake_one_way(moment, descriptor_find(arguments[0]), true);
        return wake_one_way(moment, descriptor_find(splice_target(call->number, arguments)), false);
    case ROLE_CONNECT:
        return wake_at(moment, arguments[1], arguments[2]);
    case ROLE_SHUTDOWN:
        return wake_both_ways(moment, descriptor_find(arguments[0]));
    case ROLE_FLOCK:
        return after_file_lock(moment, arguments[1] & LOCK_UN);
    case ROLE_FCNTL:
        return after_fcntl(moment);
    case ROLE_SEMAPHORE:
        return after_semaphores(moment);
    case ROLE_RECEIVE_MESSAGE:
    case ROLE_SEND_MESSAGE:
        return wake_if_awaited(
            moment, WAIT_PIPE,
            (WaitObject){(uint32_t)arguments[0], 0, OBJECT_QUEUE, role == ROLE_RECEIVE_MESSAGE});
    case ROLE_SEND_SIGNAL:
        return after_signal(moment);
    default:
        return;
    }
}
