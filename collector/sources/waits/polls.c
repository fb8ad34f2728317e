#include "collector/sources/waits/polls.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

#include "collector/runtime/clock.h"
#include "collector/runtime/guard.h"
#include "collector/sources/waits/descriptors.h"
#include "collector/sources/waits/lists.h"
#include "collector/sources/waits/proc.h"
#include "collector/sources/waits/roles.h"
#include "collector/system/format.h"
#include "collector/system/random.h"
#include "collector/system/syscall.h"

enum { MEMBERS = 1 << 14, MOST_POLLED = 1 << 16, REREAD_AFTER_NS = 100000000, WORD_BITS = 64 };

// epoll_wait gives back only the program's own `data`. This is a cache, by a hash of the first two.
typedef struct {
    uint64_t data;
    WaitersKey epoll;
    int descriptor;
} Member;

static Member members[MEMBERS];
static bool has_members;
static uint64_t next_reread_ns;

static const Ready NONE_READY = {.descriptor = -1};

static inline Descriptor *watch(uint32_t number, bool for_data, bool for_room, WaitersKey watcher)
{
    Descriptor *descriptor = descriptor_find(number);
    if (!descriptor || !descriptor->waits[0])
        return NULL;
    if (for_data)
        waiters_watch(descriptor->waits[0], watcher);
    if (for_room)
        waiters_watch(descriptor->waits[1], watcher);
    return descriptor;
}

void polls_watch_list(Thread *thread, const SystemCall *call, WaitersKey watcher)
{
    const struct pollfd *list = (const struct pollfd *)call->arguments[0];
    uint32_t count = call->arguments[1];
    if (count > MOST_POLLED || !list_is_readable(thread, call->arguments[0], count * sizeof *list))
        return;
    for (const struct pollfd *each = list; each < list + count; each++)
        watch(each->fd, each->events != POLLOUT, each->events & POLLOUT, watcher);
}

Ready polls_ready_in_list(const SystemCall *call)
{
    const struct pollfd *list = (const struct pollfd *)call->arguments[0];
    for (uint32_t i = 0; list && i < (uint32_t)call->arguments[1]; i++)
        if (list[i].revents)
            return (Ready){list[i].fd, list[i].revents == POLLOUT || list[i].events == POLLOUT};
    return NONE_READY;
}

// Of each of select's sets, the first two of which are for data and for room.
static size_t count_words(const SystemCall *call)
{
    uint32_t count = call->arguments[0];
    return count <= MOST_POLLED ? (count + WORD_BITS - 1) / WORD_BITS : 0;
}

static uint64_t read_set(const SystemCall *call, bool for_room, size_t index)
{
    uint64_t word = ((const uint64_t *)call->arguments[1 + for_room])[index];
    uint32_t left = (uint32_t)call->arguments[0] - index * WORD_BITS;
    return left < WORD_BITS ? word % (1ULL << left) : word;
}

void polls_watch_sets(Thread *thread, const SystemCall *call, WaitersKey watcher)
{
    size_t words = count_words(call);
    for (int for_room = 0; for_room < 2; for_room++) {
        uint64_t set = call->arguments[1 + for_room];
        if (!set || !list_is_readable(thread, set, words * sizeof(uint64_t)))
            continue;
        for (size_t i = 0; i < words; i++)
            for (uint64_t rest = read_set(call, for_room, i); rest; rest &= rest - 1)
                watch(i * WORD_BITS + __builtin_ctzll(rest), !for_room, for_room, watcher);
    }
}

// The kernel has read no more of a set than there are descriptors.
Ready polls_ready_in_sets(const SystemCall *call)
{
    size_t words = count_words(call);
    for (int for_room = 0; for_room < 2; for_room++) {
        if (!list_is_readable_now(call->arguments[1 + for_room], words * sizeof(uint64_t)))
            continue;
        for (size_t i = 0; i < words; i++) {
            uint64_t word = read_set(call, for_room, i);
            if (word)
                return (Ready){(int)(i * WORD_BITS) + __builtin_ctzll(word), for_room};
        }
    }
    return NONE_READY;
}

static Member *member_of(WaitersKey epoll, uint64_t data)
{
    return &members[random_mix(data + ((uint64_t)epoll << 32)) % MEMBERS];
}

static void add_member(WaitersKey epoll, uint32_t number, uint32_t events, uint64_t data)
{
    has_members = true;
    *member_of(epoll, data) = (Member){data, epoll, (int)number};
    // Edge-triggered sets ask for room all along, but get it only after a write has found none.
    bool is_edge = events & EPOLLET, for_room = events & EPOLLOUT;
    Descriptor *descriptor = watch(number, true, for_room && !is_edge, epoll);
    if (!descriptor)
        return;
    if (!for_room)
        waiters_unwatch(descriptor->waits[1], epoll);
    descriptor->edge_watcher = for_room && is_edge ? epoll : 0;
}

// tfd: <descriptor> events: <hex> data: <hex> ...
static void read_members(int file, WaitersKey epoll)
{
    char text[512];
    for (size_t kept = 0;;) {
        long count = sys_call(SYS_read, file, text + kept, sizeof text - 1 - kept);
        if (count <= 0)
            return;
        text[kept + count] = '\0';
        char *line = text;
        for (char *newline; (newline = strchr(line, '\n')); line = newline + 1) {
            *newline = '\0';
            if (strncmp(line, "tfd:", 4) == 0)
                add_member(epoll, proc_find_number(line, "tfd:", 10),
                           proc_find_number(line, "events:", 16),
                           proc_find_number(line, "data:", 16));
        }
        kept = strlen(line);
        memmove(text, line, kept);
    }
}

// For a set that was filled before the recording, or has more members than the cache.
__attribute__((noinline)) static void learn_members(uint32_t number, WaitersKey epoll)
{
    Guard guard = guard_enter();
    if (proc_begin()) {
        char path[40];
        format_text(path, sizeof path, "/proc/self/fdinfo/%u", number);
        int file = sys_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        if (file >= 0) {
            read_members(file, epoll);
            sys_call(SYS_close, file);
        }
        proc_end();
    }
    guard_leave(guard);
}

WaitersKey polls_watch_epoll(uint32_t number)
{
    const Descriptor *epoll = descriptor_known(number);
    if (__builtin_expect(epoll != NULL, true))
        return epoll->waits[0];
    epoll = descriptor_identify(number);
    if (epoll && epoll->is_epoll)
        learn_members(number, epoll->waits[0]);
    return epoll ? epoll->waits[0] : 0;
}

void polls_change_epoll(const SystemCall *call)
{
    WaitersKey epoll = polls_watch_epoll(call->arguments[0]);
    const struct epoll_event *event = (const struct epoll_event *)call->arguments[3];
    if ((int)call->arguments[1] != EPOLL_CTL_DEL) {
        add_member(epoll, call->arguments[2], event->events, event->data.u64);
        return;
    }
    const Descriptor *descriptor = descriptor_known(call->arguments[2]);
    for (int for_room = 0; descriptor && for_room < 2; for_room++)
        waiters_unwatch(descriptor->waits[for_room], epoll);
}

// The kernel lists events in the order in which they came.
Ready polls_ready_in_epoll(const SystemCall *call)
{
    const struct epoll_event *event = (const struct epoll_event *)call->arguments[1];
    WaitersKey epoll = polls_watch_epoll(call->arguments[0]);
    const Member *member = member_of(epoll, event->data.u64);
    if ((member->epoll != epoll || member->data != event->data.u64) &&
        clock_read() >= next_reread_ns) {
        next_reread_ns = clock_read() + REREAD_AFTER_NS;
        learn_members(call->arguments[0], epoll);
    }
    if (!epoll || member->epoll != epoll || member->data != event->data.u64)
        return NONE_READY;
    Ready ready = {member->descriptor, event->events == EPOLLOUT};
    // Others may have pushed this set out of the object's watchers.
    const Descriptor *descriptor = watch(ready.descriptor, !ready.for_room, false, epoll);
    if (descriptor && descriptor->edge_watcher && ready.for_room)
        waiters_unwatch(descriptor->waits[1], epoll);
    return ready;
}

void polls_forget(void)
{
    if (has_members)
        memset(members, 0, sizeof members);
    has_members = false;
    next_reread_ns = 0;
}
