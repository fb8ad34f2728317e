#include "collector/sources/waits/descriptors.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "collector/runtime/guard.h"
#include "collector/sources/waits/proc.h"
#include "collector/sources/waits/sockets.h"
#include "collector/system/format.h"
#include "collector/system/pages.h"
#include "collector/system/syscall.h"

enum { NAME_SIZE = WAIT_LONGEST_NAME + 1, PEER_TRIES = 32 };

DescriptorChunk *descriptor_chunks[DESCRIPTOR_CHUNKS];
static uint32_t chunks_used;

static DescriptorChunk *obtain_chunk(uint32_t index)
{
    DescriptorChunk *chunk = __atomic_load_n(&descriptor_chunks[index], __ATOMIC_ACQUIRE);
    DescriptorChunk *added = chunk ? NULL : pages_allocate(sizeof *added);
    if (!added)
        return chunk;
    uint32_t used = __atomic_load_n(&chunks_used, __ATOMIC_RELAXED);
    while (used <= index && !__atomic_compare_exchange_n(&chunks_used, &used, index + 1, false,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    if (__atomic_compare_exchange_n(&descriptor_chunks[index], &chunk, added, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return added;
    pages_free(added, sizeof *added);
    return chunk;
}

static char *name_of(uint32_t number)
{
    return descriptor_chunks[number / DESCRIPTOR_CHUNK]->names[number % DESCRIPTOR_CHUNK];
}

const char *descriptor_name(uint32_t number)
{
    char *name = name_of(number);
    if (*name)
        return name;
    char path[32], link[NAME_SIZE] = "";
    format_text(path, sizeof path, "/proc/self/fd/%u", number);
    if (sys_call(SYS_readlinkat, AT_FDCWD, path, link, sizeof link - 1) <= 0)
        format_text(link, sizeof link, "descriptor %u", number);
    // Another thread may be looking, and takes it for whole once it begins.
    memcpy(name + 1, link + 1, sizeof link - 1);
    __atomic_store_n(name, link[0], __ATOMIC_RELEASE);
    return name;
}

static uint64_t read_information(uint32_t number, const char *label)
{
    char path[40], text[256];
    format_text(path, sizeof path, "/proc/self/fdinfo/%u", number);
    proc_read(path, text, sizeof text);
    return proc_find_number(text, label, 10);
}

// These have no inode of their own, so only the name tells what they are.
static WaitObject identify_anonymous(Descriptor *descriptor, uint32_t number)
{
    const char *name = descriptor_name(number);
    uint64_t pid = sys_call(SYS_getpid);
    WaitObject object = wait_object(OBJECT_OTHER, pid, number);
    const char *label = NULL;
    if (strstr(name, "[eventfd]")) {
        uint64_t id = read_information(number, "eventfd-id:");
        // Ids begin at 0 and are told since Linux 5.2. The first goes by its number, as all did.
        object = wait_object(OBJECT_EVENTFD, id ? 0 : pid, id ?: number);
        label = "eventfd";
    } else if (strstr(name, "[signalfd]")) {
        object = wait_object(OBJECT_SIGNAL, 0, pid);
        label = "signalfd";
    } else if (strstr(name, "pidfd")) {
        object = wait_object(OBJECT_PROCESS, 0, read_information(number, "Pid:"));
        label = "pidfd";
    } else if (strstr(name, "[timerfd]")) {
        object.type = OBJECT_TIMER;
        label = "timerfd";
    } else if (strstr(name, "[io_uring]")) {
        object.type = OBJECT_IO_RING;
        label = "io_uring";
    } else if (strstr(name, "[eventpoll]")) {
        descriptor->is_epoll = true;
        label = "epoll";
    }
    if (label)
        format_text(name_of(number), NAME_SIZE, "%s %u", label, number);
    return object;
}

static void set_keys(Descriptor *descriptor)
{
    WaitObject own = descriptor->object, peer = own;
    peer.id = descriptor->peer;
    for (uint32_t for_room = 0; for_room < 2; for_room++) {
        own.for_room = peer.for_room = for_room;
        descriptor->waits[for_room] = own.type == OBJECT_FILE ? 0 : waiters_key(own);
        descriptor->wakes[for_room] = peer.id ? waiters_key(peer) : 0;
    }
}

static WaitKind find_kind(WaitObjectType type)
{
    return type == OBJECT_SOCKET                           ? WAIT_SOCKET
           : type == OBJECT_PIPE || type == OBJECT_EVENTFD ? WAIT_PIPE
           : type == OBJECT_FILE                           ? WAIT_FILE
           : type == OBJECT_TIMER                          ? WAIT_SLEEP
                                                           : WAIT_OTHER;
}

static bool describe(Descriptor *descriptor, uint32_t number)
{
    struct stat status = {0};
    if (sys_call(SYS_fstat, number, &status) < 0)
        return false;
    *descriptor = (Descriptor){.state = DESCRIPTOR_BEING_READ};
    *name_of(number) = '\0';
    WaitObject object = wait_object(OBJECT_FILE, status.st_dev, status.st_ino);
    if (S_ISSOCK(status.st_mode)) {
        SocketEnds ends = socket_identify((int)number, status.st_ino, name_of(number));
        object = wait_object(OBJECT_SOCKET, ends.family, ends.id);
        descriptor->peer = ends.peer;
        descriptor->is_vague = ends.is_vague;
        descriptor->peer_tries = ends.awaits_accept ? PEER_TRIES : 0;
    } else if (S_ISFIFO(status.st_mode)) {
        object.type = OBJECT_PIPE;
    } else if (!(status.st_mode & S_IFMT)) {
        object = identify_anonymous(descriptor, number);
    }
    if (object.type == OBJECT_PIPE || object.type == OBJECT_EVENTFD)
        descriptor->peer = object.id;
    descriptor->object = object;
    descriptor->kind = find_kind(object.type);
    set_keys(descriptor);
    return true;
}

// Two threads may do this at once, and write the same. If a third closes the descriptor meanwhile,
// it stays unknown.
Descriptor *descriptor_identify(uint32_t number)
{
    if (number >= DESCRIPTOR_CHUNK * DESCRIPTOR_CHUNKS)
        return NULL;
    Guard guard = guard_enter();
    DescriptorChunk *chunk = obtain_chunk(number / DESCRIPTOR_CHUNK);
    Descriptor *descriptor = chunk ? &chunk->descriptors[number % DESCRIPTOR_CHUNK] : NULL;
    if (descriptor && describe(descriptor, number))
        __atomic_compare_exchange_n(&descriptor->state, &(uint8_t){DESCRIPTOR_BEING_READ},
                                    DESCRIPTOR_KNOWN, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    guard_leave(guard);
    return descriptor_known(number);
}

Descriptor *descriptor_retry(uint32_t number)
{
    const Descriptor *old = descriptor_known(number);
    Descriptor kept = old ? *old : (Descriptor){0};
    Descriptor *descriptor = descriptor_identify(number);
    if (descriptor && kept.peer_tries) {
        descriptor->edge_watcher = kept.edge_watcher;
        descriptor->peer_tries = descriptor->peer_tries ? kept.peer_tries - 1 : 0;
    }
    return descriptor;
}

void descriptors_forget(uint32_t first, uint32_t last)
{
    uint32_t end = __atomic_load_n(&chunks_used, __ATOMIC_RELAXED) * DESCRIPTOR_CHUNK;
    for (uint32_t number = first; number <= last && number < end; number++)
        descriptor_forget(number);
}

int descriptors_next_known(uint32_t number)
{
    for (; number < chunks_used * DESCRIPTOR_CHUNK; number++)
        if (descriptor_known(number))
            return (int)number;
    return -1;
}

// A signalfd reads the signals of whoever has it.
void descriptors_restart_after_fork(void)
{
    for (int number = -1; (number = descriptors_next_known(number + 1)) >= 0;)
        if (descriptor_known(number)->object.type == OBJECT_SIGNAL)
            descriptor_forget(number);
}

void descriptors_free(void)
{
    for (; chunks_used; descriptor_chunks[chunks_used] = NULL)
        if (descriptor_chunks[--chunks_used])
            pages_free(descriptor_chunks[chunks_used], sizeof(DescriptorChunk));
}
