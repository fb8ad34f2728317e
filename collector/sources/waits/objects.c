#include "collector/sources/waits/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "collector/sources/waits/descriptors.h"
#include "collector/sources/waits/futexes.h"
#include "collector/sources/waits/lists.h"
#include "collector/sources/waits/polls.h"
#include "collector/sources/waits/recorder.h"
#include "collector/sources/waits/roles.h"
#include "collector/system/kernel_copy.h"

enum { MOST_LISTED_FUTEXES = 128, MOST_SEMAPHORES = 32 };

bool objects_awaits_file_lock(const SystemCall *call)
{
    int command = (int)call->arguments[1];
    return call->number == SYS_flock ? !(command & (LOCK_UN | LOCK_NB))
                                     : command == F_SETLKW || command == F_OFD_SETLKW;
}

// That of the first change that could wait.
static WaitObject find_semaphore(const SystemCall *call)
{
    const struct sembuf *changes = (const struct sembuf *)call->arguments[1];
    uint32_t count = call->arguments[2];
    count = count < MOST_SEMAPHORES ? count : MOST_SEMAPHORES;
    if (list_is_readable_now(call->arguments[1], count * sizeof *changes))
        for (const struct sembuf *each = changes; each < changes + count; each++)
            if (each->sem_op <= 0 && !(each->sem_flg & IPC_NOWAIT))
                return wait_object(OBJECT_SEMAPHORE, (uint32_t)call->arguments[0], each->sem_num);
    return (WaitObject){0};
}

static WaitObject find_queue(const SystemCall *call)
{
    return (WaitObject){(uint32_t)call->arguments[0], 0, OBJECT_QUEUE, call->number == SYS_msgsnd};
}

__attribute__((noinline)) static void watch_futexes(Thread *thread, const SystemCall *call,
                                                    WaitersKey watcher)
{
    const ListedFutex *list = (const ListedFutex *)call->arguments[0];
    uint32_t count = call->arguments[1];
    if (count <= MOST_LISTED_FUTEXES &&
        list_is_readable(thread, call->arguments[0], count * sizeof *list))
        for (const ListedFutex *each = list; each < list + count; each++)
            waiters_watch(futex_key(thread->pid, each->address, each->flags & FUTEX_PRIVATE_FLAG),
                          watcher);
}

__attribute__((noinline)) static void watch_both_ends(const SystemCall *call, WaitersKey watcher)
{
    for (int for_room = 0; for_room < 2; for_room++) {
        const Descriptor *end = descriptor_find(
            for_room ? splice_target(call->number, call->arguments) : call->arguments[0]);
        if (end && end->waits[for_room])
            waiters_watch(end->waits[for_room], watcher);
    }
}

WaitersKey objects_expect_many(Thread *thread, const SystemCall *call)
{
    Role role = role_of(call->number);
    if (role == ROLE_POLL && call->number != SYS_ppoll && !(int)call->arguments[2])
        return 0;
    WaitersKey own = waiters_key(wait_object(OBJECT_THREAD, thread->pid, thread->tid));
    if (role == ROLE_POLL)
        polls_watch_list(thread, call, own);
    else if (role == ROLE_SELECT)
        polls_watch_sets(thread, call, own);
    else if (role == ROLE_SPLICE)
        watch_both_ends(call, own);
    else
        watch_futexes(thread, call, own);
    return own;
}

WaitersKey objects_expect(Thread *thread, const SystemCall *call)
{
    const Descriptor *descriptor;
    WaitObject object;
    Role role = role_of(call->number);
    switch (role) {
    case ROLE_EPOLL:
        return polls_watch_epoll(call->arguments[0]);
    case ROLE_POLL:
    case ROLE_SELECT:
    case ROLE_FUTEX_LIST:
    case ROLE_SPLICE:
        return objects_expect_many(thread, call);
    case ROLE_IO_RING:
        if (!(recorder_facts.lacks & WAITS_LACK_IO_RING))
            recorder_facts.lacks |= WAITS_LACK_IO_RING;
        return 0;
    case ROLE_FLOCK:
    case ROLE_FCNTL:
        descriptor = objects_awaits_file_lock(call) ? descriptor_find(call->arguments[0]) : NULL;
        return descriptor ? waiters_key(descriptor_lock(descriptor)) : 0;
    case ROLE_SEMAPHORE:
        object = find_semaphore(call);
        return object.type ? waiters_key(object) : 0;
    case ROLE_RECEIVE_MESSAGE:
    case ROLE_SEND_MESSAGE:
        return waiters_key(find_queue(call));
    default:
        return 0;
    }
}

typedef struct {
    uint32_t pid;
    const SystemCall *call;
    int64_t result;
    WaitRecord *wait;
    char *name;
} Description;

static const Descriptor *describe_descriptor(const Description *it, uint32_t number, bool for_room)
{
    const Descriptor *descriptor = descriptor_find(number);
    if (!descriptor)
        return NULL;
    it->wait->kind = descriptor->kind;
    it->wait->object = descriptor->object;
    it->wait->object.for_room = for_room && descriptor->object.type != OBJECT_FILE;
    it->wait->flags |= descriptor->is_vague ? WAIT_IS_VAGUE : 0;
    memcpy(it->name, descriptor_name(number), WAIT_LONGEST_NAME);
    return descriptor;
}

static bool is_told_not_to_wait(const SystemCall *call)
{
    bool is_third = call->number == SYS_sendmsg || call->number == SYS_recvmsg;
    bool is_fourth = call->number == SYS_sendto || call->number == SYS_recvfrom ||
                     call->number == SYS_sendmmsg || call->number == SYS_recvmmsg;
    return (is_third || is_fourth) && call->arguments[is_third ? 2 : 3] & MSG_DONTWAIT;
}

static void describe_transfer(const Description *it, uint32_t number, bool for_room)
{
    const Descriptor *descriptor = describe_descriptor(it, number, for_room);
    // A disk holds up even a descriptor that does not block.
    if (descriptor && descriptor->object.type != OBJECT_FILE && it->call->number != SYS_sendfile &&
        (is_told_not_to_wait(it->call) || sys_call(SYS_fcntl, number, F_GETFL) & O_NONBLOCK))
        it->wait->kind = WAIT_CPU;
    if (it->result == -EAGAIN)
        it->wait->flags |= WAIT_TIMED_OUT;
}

// When a thread began a read or a write under this key, if that was late in the wait.
static uint64_t find_late_call(WaitersKey key, const WaitRecord *wait)
{
    uint64_t ns = key ? __atomic_load_n(&waiters_slot(key)->since_ns, __ATOMIC_RELAXED) : 0;
    bool is_late = ns > wait->start_ns + (wait->end_ns - wait->start_ns) / 2 && ns <= wait->end_ns;
    return is_late && !(wait->flags & WAIT_IS_OPEN) ? ns : UINT64_MAX;
}

// The kernel does not say whether it lacked data or room. It was what a thread gave just before the
// call returned; the other end may have been used since. With no such thread, the target is
// probably still full if it was the cause.
static void describe_splice(const Description *it)
{
    uint32_t from = it->call->arguments[0],
             to = splice_target(it->call->number, it->call->arguments);
    const Descriptor *source = descriptor_find(from), *target = descriptor_find(to);
    uint64_t data_ns = find_late_call(source ? source->wakes[1] : 0, it->wait);
    uint64_t room_ns = find_late_call(target ? target->wakes[0] : 0, it->wait);
    bool for_room = room_ns < data_ns;
    struct pollfd room = {(int)to, POLLOUT, 0};
    if (from == to)
        for_room = (sys_call(SYS_fcntl, to, F_GETFL) & O_ACCMODE) != O_RDONLY;
    else if (room_ns == data_ns)
        for_room = sys_call(SYS_ppoll, &room, 1, &(struct timespec){0}, NULL, 0) == 0;
    describe_transfer(it, for_room ? to : from, for_room);
}

static void describe_poll(const Description *it, Ready (*find_ready)(const SystemCall *))
{
    Ready ready = it->result > 0 ? find_ready(it->call) : (Ready){.descriptor = -1};
    if (ready.descriptor >= 0)
        describe_descriptor(it, ready.descriptor, ready.for_room);
    it->wait->kind = WAIT_POLL;
    it->wait->count = it->result > 0 ? it->result : 0;
    it->wait->flags |= it->result == 0 ? WAIT_TIMED_OUT : 0;
}

// The kernel clears a word that holds the thread's id when the thread ends, and wakes it as shared.
static bool is_join(const Description *it)
{
    enum { CONTENDED_LOCK = 2 };
    uint32_t tid = it->call->arguments[2], word = 1;
    if (futex_is_private(it->call) || tid <= CONTENDED_LOCK || tid > FUTEX_TID_MASK)
        return false;
    if (it->result != 0)
        return sys_call(SYS_tgkill, it->pid, tid, 0) == 0;
    // Once it is joined, another thread may free the word.
    kernel_copy(&word, sizeof word, &(struct iovec){(void *)it->call->arguments[0], sizeof word},
                1);
    return word == 0;
}

static void describe_futex(const Description *it)
{
    FutexAction action = futex_action(it->call);
    WaitRecord *wait = it->wait;
    wait->kind = action == FUTEX_LOCKS                            ? WAIT_LOCK
                 : action == FUTEX_WAITS && it->result != -EAGAIN ? WAIT_FUTEX
                                                                  : WAIT_CPU;
    if (wait->kind == WAIT_CPU)
        return;
    wait->address = it->call->arguments[0];
    wait->object =
        action == FUTEX_WAITS && is_join(it)
            ? wait_object(OBJECT_THREAD, 0, (uint32_t)it->call->arguments[2])
            : futex_identify(it->pid, wait->address, futex_is_private(it->call), it->name);
}

static void describe_futex_list(const Description *it)
{
    it->wait->kind = WAIT_FUTEX;
    if (it->result < 0)
        return;
    const ListedFutex *woken = (const ListedFutex *)it->call->arguments[0] + it->result;
    it->wait->address = woken->address;
    it->wait->object =
        futex_identify(it->pid, woken->address, woken->flags & FUTEX_PRIVATE_FLAG, it->name);
}

static void describe_path(const Description *it, uint64_t path)
{
    it->wait->kind = WAIT_FILE;
    // In two pieces, since a copy stops before a piece that it cannot read whole.
    enum { PAGE = 4096 };
    size_t first = PAGE - path % PAGE < WAIT_LONGEST_NAME ? PAGE - path % PAGE : WAIT_LONGEST_NAME;
    struct iovec pieces[] = {{(void *)path, first},
                             {(void *)(path + first), WAIT_LONGEST_NAME - first}};
    it->name[kernel_copy(it->name, WAIT_LONGEST_NAME, pieces, 2)] = '\0';
    uint64_t hash = 0;
    for (const char *letter = it->name; *letter; letter++)
        hash = hash * 0x100000001b3 + (uint8_t)*letter;
    it->wait->object = wait_object(OBJECT_FILE, 0, hash);
}

static void describe_child(const Description *it)
{
    const SystemCall *call = it->call;
    bool is_by_id = call->number == SYS_waitid;
    const siginfo_t *told = (const siginfo_t *)call->arguments[2];
    int64_t pid = !is_by_id ? (it->result > 0 ? it->result : (int)call->arguments[0])
                  : it->result == 0 && told     ? told->si_pid
                  : call->arguments[0] == P_PID ? (int)call->arguments[1]
                                                : 0;
    it->wait->kind = call->arguments[is_by_id ? 3 : 2] & WNOHANG ? WAIT_CPU : WAIT_CHILD;
    if (pid > 0)
        it->wait->object = wait_object(OBJECT_PROCESS, 0, pid);
}

static void describe_file_lock(const Description *it)
{
    const Descriptor *descriptor = objects_awaits_file_lock(it->call)
                                       ? describe_descriptor(it, it->call->arguments[0], false)
                                       : NULL;
    it->wait->kind = descriptor ? WAIT_LOCK : WAIT_CPU;
    if (descriptor)
        it->wait->object = descriptor_lock(descriptor);
}

static void describe_by_role(const Description *it, Role role)
{
    WaitRecord *wait = it->wait;
    const uint64_t *arguments = it->call->arguments;
    switch (role) {
    case ROLE_READ:
    case ROLE_WRITE:
    case ROLE_CONNECT:
        return describe_transfer(it, arguments[0], role != ROLE_READ);
    case ROLE_SPLICE:
        return describe_splice(it);
    case ROLE_FILE:
    case ROLE_SHUTDOWN:
        describe_descriptor(it, arguments[0], false);
        return;
    case ROLE_IO_RING:
        describe_descriptor(it, arguments[0], false);
        wait->kind = WAIT_POLL;
        return;
    case ROLE_FUTEX:
        return describe_futex(it);
    case ROLE_FUTEX_LIST:
        return describe_futex_list(it);
    case ROLE_POLL:
        wait->flags |= arguments[1] == 1 ? WAIT_POLLS_ONE : 0;
        return describe_poll(it, polls_ready_in_list);
    case ROLE_SELECT:
        return describe_poll(it, polls_ready_in_sets);
    case ROLE_EPOLL:
        return describe_poll(it, polls_ready_in_epoll);
    case ROLE_PATH:
    case ROLE_PATH_AT:
        return describe_path(it, arguments[role == ROLE_PATH_AT]);
    case ROLE_DISK:
        wait->kind = WAIT_FILE;
        return;
    case ROLE_FLOCK:
    case ROLE_FCNTL:
        return describe_file_lock(it);
    case ROLE_SEMAPHORE:
        wait->object = find_semaphore(it->call);
        wait->kind = wait->object.type ? WAIT_LOCK : WAIT_CPU;
        wait->flags |= it->result == -EAGAIN ? WAIT_TIMED_OUT : 0;
        return;
    case ROLE_RECEIVE_MESSAGE:
    case ROLE_SEND_MESSAGE:
        wait->kind = WAIT_PIPE;
        wait->object = find_queue(it->call);
        return;
    case ROLE_SLEEP:
        wait->kind = WAIT_SLEEP;
        wait->flags |= it->result == 0 ? WAIT_TIMED_OUT : 0;
        return;
    case ROLE_AWAIT_SIGNAL:
        wait->object = wait_object(OBJECT_SIGNAL, 0, it->pid);
        wait->flags |= it->result == -EAGAIN ? WAIT_TIMED_OUT : 0;
        return;
    case ROLE_AWAIT_CHILD:
        return describe_child(it);
    case ROLE_YIELD:
    case ROLE_SEND_SIGNAL:
        wait->kind = WAIT_CPU;
        return;
    default:
        return;
    }
}

void objects_describe(uint32_t pid, const SystemCall *call, int64_t result, WaitRecord *wait,
                      char name[WAIT_LONGEST_NAME + 1])
{
    name[0] = name[WAIT_LONGEST_NAME] = '\0';
    describe_by_role(&(Description){pid, call, result, wait, name}, role_of(call->number));
    if (result == -ETIMEDOUT || result == -ETIME)
        wait->flags |= WAIT_TIMED_OUT;
    if (result == -EINTR) {
        wait->flags |= WAIT_INTERRUPTED;
        wait->object = wait_object(OBJECT_SIGNAL, 0, pid);
        wait->address = 0;
        name[0] = '\0';
    }
}

WaitKind objects_kind_of(Role role)
{
    // clang-format off
    static const uint8_t kinds[ROLE_UNMAP + 1] = {
        [ROLE_FUTEX] = WAIT_FUTEX, [ROLE_FUTEX_LIST] = WAIT_FUTEX,
        [ROLE_POLL] = WAIT_POLL, [ROLE_SELECT] = WAIT_POLL, [ROLE_EPOLL] = WAIT_POLL,
        [ROLE_IO_RING] = WAIT_POLL,
        [ROLE_SEMAPHORE] = WAIT_LOCK, [ROLE_FLOCK] = WAIT_LOCK, [ROLE_FCNTL] = WAIT_LOCK,
        [ROLE_PATH] = WAIT_FILE, [ROLE_PATH_AT] = WAIT_FILE, [ROLE_DISK] = WAIT_FILE,
        [ROLE_RECEIVE_MESSAGE] = WAIT_PIPE, [ROLE_SEND_MESSAGE] = WAIT_PIPE,
        [ROLE_CONNECT] = WAIT_SOCKET, [ROLE_SLEEP] = WAIT_SLEEP, [ROLE_AWAIT_CHILD] = WAIT_CHILD};
    // clang-format on
    return kinds[role];
}
