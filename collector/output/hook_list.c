#include "collector/output/hook_list.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "collector/output/folder.h"
#include "collector/output/lanes.h"
#include "collector/output/session.h"
#include "collector/runtime/settings.h"
#include "collector/system/file.h"
#include "collector/system/format.h"
#include "collector/system/random.h"
#include "collector/system/syscall.h"
#include "collector/system/vector.h"
#include "common/format/files.h"
#include "common/format/hook_list.h"

// Room for a line's keyword and numbers.
enum { NUMBERS_SIZE = 160 };
// Another thread may fork while a budget adds lines, so their buffer should seldom move.
enum { KEPT_CAPACITY = 32 << 10 };
enum { MOST_PROBES = 4 };

static struct {
    uint32_t number; // of the file that holds what was flushed
    uint64_t size;
    bool is_parents;
    VECTOR(char) pending;
    size_t digested;                // bytes of the pending ones
    uint64_t digest;                // of the text, but for the modules' times
    char held_excess[NUMBERS_SIZE]; // a line that goes wherever the next switch does
} hook_list;

static void digest_pending(void)
{
    for (; hook_list.digested < hook_list.pending.count; hook_list.digested++)
        hook_list.digest =
            (hook_list.digest ^ (uint8_t)hook_list.pending.items[hook_list.digested]) *
            0x100000001b3; // as in FNV-1a
}

uint64_t hook_list_digest(void)
{
    digest_pending();
    return random_mix(hook_list.digest);
}

static bool make_room(size_t text_size)
{
    size_t least = hook_list.pending.capacity || !settings.budget_ppm ? 0 : KEPT_CAPACITY / 2;
    return vector_reserve(&hook_list.pending, least + NUMBERS_SIZE + text_size);
}

#define put(...)                                                                                   \
    (hook_list.pending.count +=                                                                    \
     format_text(hook_list.pending.items + hook_list.pending.count,                                \
                 hook_list.pending.capacity - hook_list.pending.count, __VA_ARGS__))

static void put_escaped(const char *text)
{
    char *to = hook_list.pending.items + hook_list.pending.count;
    for (uint8_t byte; (byte = *text); text++) {
        if (byte <= ' ' || byte == '\\' || byte == 0x7f)
            to += format_text(to, sizeof "\\xHH", "\\x%02x", byte);
        else
            *to++ = (char)byte;
    }
    hook_list.pending.count = to - hook_list.pending.items;
}

void hook_list_add_fingerprint(uint32_t module, ElfFingerprint fingerprint)
{
    if (make_room(0))
        put(HOOK_LIST_FINGERPRINT " %u 0x%lx 0x%lx 0x%lx\n", module, fingerprint.code,
            fingerprint.names, fingerprint.lines);
}

void hook_list_add_module(uint32_t id, uintptr_t bias, uintptr_t start, uintptr_t end,
                          const char *build_id, const char *path)
{
    build_id = build_id ?: "-";
    if (!make_room(strlen(build_id) + 4 * strlen(path)))
        return;
    put(HOOK_LIST_MODULE " %u ", id);
    digest_pending();
    put("%lu", clock_read());
    hook_list.digested = hook_list.pending.count;
    put(" 0x%lx 0x%lx 0x%lx %s ", bias, start, end, build_id);
    put_escaped(path);
    put("\n");
}

void hook_list_add_function(uint32_t id, uint32_t module, uint64_t address, const char *status,
                            const char *name, const char *reason)
{
    if (!make_room(4 * strlen(name) + (reason ? strlen(reason) : 0)))
        return;
    put(HOOK_LIST_FUNCTION " %u %u 0x%lx %s ", id, module, address, status);
    put_escaped(name);
    put("%s%s\n", reason ? " " : "", reason ?: "");
}

void hook_list_add_parameters(uint32_t id, const char *names)
{
    if (make_room(strlen(names)))
        put(HOOK_LIST_PARAMETERS " %u%s%s\n", id, *names ? " " : "", names);
}

void hook_list_add_span(uint32_t id, const char *rule)
{
    if (!make_room(4 * strlen(rule)))
        return;
    put(HOOK_LIST_SPAN " %u ", id);
    put_escaped(rule);
    put("\n");
}

void hook_list_add_switch(uint32_t id, uint64_t time_ns, const char *state)
{
    if (make_room(NUMBERS_SIZE))
        put("%s" HOOK_LIST_SWITCH " %u %lu %s\n", hook_list.held_excess, id, time_ns, state);
    *hook_list.held_excess = '\0';
}

void hook_list_add_stripped(uint32_t module)
{
    if (make_room(0))
        put(HOOK_LIST_STRIPPED " %u\n", module);
}

void hook_list_add_rank(uint32_t rank)
{
    if (make_room(0))
        put(HOOK_LIST_RANK " %u\n", rank);
}

void hook_list_add_excess(uint64_t from_ns, uint64_t to_ns, uint64_t cost_ns)
{
    format_text(hook_list.held_excess, NUMBERS_SIZE, HOOK_LIST_EXCESS " %lu %lu %lu\n", from_ns,
                to_ns, cost_ns);
}

void hook_list_add_sharer(uint32_t id, const char *relation, uint64_t address, const char *name)
{
    if (!make_room(4 * strlen(name)))
        return;
    put(HOOK_LIST_SHARER " %u %s 0x%lx ", id, relation, address);
    put_escaped(name);
    put("\n");
}

void hook_list_add_point(uint32_t id)
{
    if (make_room(0))
        put(HOOK_LIST_POINT " %u\n", id);
}

void hook_list_add_unprobed_call(uint32_t module, uint64_t address, int number, const char *reason)
{
    if (make_room(strlen(reason)))
        put(HOOK_LIST_UNPROBED " %u 0x%lx %d %s\n", module, address, number, reason);
}

// Returns the offset after the text, or -errno. Other processes may append too.
static long append(int descriptor, const char *text, size_t size)
{
    long old_size = sys_call(SYS_lseek, descriptor, 0, SEEK_END);
    if (old_size + size > file_size_limit())
        return -EFBIG;
    uint64_t cost = disk_cost_of_growth(old_size, size);
    if (!session_spend(SPEND_ON_LEDGER, cost))
        return -EDQUOT;
    long written = sys_call(SYS_write, descriptor, text, size);
    long end = sys_call(SYS_lseek, descriptor, 0, SEEK_CUR);
    if (written == (long)size)
        return end;
    if (written > 0)
        sys_call(SYS_ftruncate, descriptor, end - written);
    session_refund(cost);
    return written < 0 ? written : -ENOSPC;
}

bool hook_list_is_shared(void)
{
    return hook_list.number && !hook_list.pending.count && session_is_crowded();
}

bool hook_list_share_throttle(uint32_t id, uint64_t time_ns)
{
    int descriptor = folder_open_numbered(FILE_HOOK_LIST_PREFIX, hook_list.number, 0);
    if (descriptor < 0)
        return false;
    char text[2 * NUMBERS_SIZE];
    size_t size = format_text(text, sizeof text,
                              "%s" HOOK_LIST_SWITCH " %u %lu " SWITCH_OFF " " SWITCH_BY_BUDGET "\n",
                              hook_list.held_excess, id, time_ns);
    bool is_written = append(descriptor, text, size) >= 0;
    sys_call(SYS_close, descriptor);
    if (is_written)
        *hook_list.held_excess = '\0';
    return is_written;
}

// Returns a descriptor or -errno.
static int begin_file(void)
{
    char head[NUMBERS_SIZE];
    size_t length = format_text(head, sizeof head, HOOK_LIST_MAGIC " %u\n", HOOK_LIST_VERSION);
    if (hook_list.number)
        length += format_text(head + length, sizeof head - length, HOOK_LIST_INHERIT " %u %lu\n",
                              hook_list.number, hook_list.size);
    uint32_t number = session_new_file_number();
    int descriptor = folder_open_numbered(FILE_HOOK_LIST_PREFIX, number, O_CREAT | O_EXCL);
    if (descriptor < 0)
        return descriptor;
    long result = append(descriptor, head, length);
    if (result < 0) {
        sys_call(SYS_close, descriptor);
        folder_remove_numbered(FILE_HOOK_LIST_PREFIX, number);
        return result;
    }
    hook_list.number = number;
    hook_list.size = result;
    hook_list.is_parents = false;
    lanes_set_hook_list(number);
    return descriptor;
}

static KnownHookList *known_hook_list(uint64_t digest, size_t probe)
{
    return &session->hook_lists[(digest + probe) % SESSION_HOOK_LISTS];
}

// Takes another process's file that has our lines already, as a forked child takes its parent's.
static bool adopt_equal_file(uint64_t digest)
{
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        const KnownHookList *known = known_hook_list(digest, probe);
        uint64_t place = __atomic_load_n(&known->place, __ATOMIC_RELAXED);
        // A process's number never goes down, which `record` counts on.
        if (place && place >> 32 >= hook_list.number &&
            (place ^ __atomic_load_n(&known->check, __ATOMIC_RELAXED)) == digest) {
            hook_list.number = place >> 32;
            hook_list.size = (uint32_t)place;
            hook_list.is_parents = true;
            lanes_set_hook_list(hook_list.number);
            return true;
        }
    }
    return false;
}

static void offer_file(uint64_t digest)
{
    size_t probe = 0;
    while (probe < MOST_PROBES && known_hook_list(digest, probe)->place)
        probe++;
    KnownHookList *known = known_hook_list(digest, probe % MOST_PROBES);
    uint64_t place = (uint64_t)hook_list.number << 32 | (uint32_t)hook_list.size;
    __atomic_store_n(&known->place, place, __ATOMIC_RELAXED);
    __atomic_store_n(&known->check, place ^ digest, __ATOMIC_RELAXED);
}

static long write_pending(void)
{
    int descriptor = hook_list.number && !hook_list.is_parents
                         ? folder_open_numbered(FILE_HOOK_LIST_PREFIX, hook_list.number, 0)
                         : begin_file();
    long result = descriptor;
    if (descriptor >= 0) {
        result = append(descriptor, hook_list.pending.items, hook_list.pending.count);
        sys_call(SYS_close, descriptor);
    }
    if (result < 0)
        return result;
    // The file is shorter if it has been truncated, and `record` has yet to put that right.
    hook_list.size += hook_list.pending.count;
    hook_list.size = (uint64_t)result > hook_list.size ? (uint64_t)result : hook_list.size;
    return 0;
}

// Returns 0 or -errno.
static long store_pending(void)
{
    uint64_t digest = hook_list_digest();
    bool has_own_file = hook_list.number && !hook_list.is_parents;
    if (!has_own_file && session_is_crowded() && adopt_equal_file(digest))
        return 0;
    long result = write_pending();
    if (result == 0)
        offer_file(digest);
    return result;
}

uint32_t hook_list_flush(void)
{
    long result = settings.folder && hook_list.pending.count ? store_pending() : 0;
    if (result < 0) {
        session_report_fault((int)-result);
        return hook_list.number;
    }
    hook_list.digested = 0;
    if (hook_list.pending.capacity <= KEPT_CAPACITY) {
        hook_list.pending.count = 0;
    } else {
        char *items = hook_list.pending.items;
        memset(&hook_list.pending, 0, sizeof hook_list.pending);
        signal_fence();
        free(items);
    }
    return hook_list.number;
}

uint32_t hook_list_number(void)
{
    return __atomic_load_n(&hook_list.number, __ATOMIC_RELAXED);
}

static void share(void)
{
    if (hook_list.number)
        folder_share_numbered(FILE_HOOK_LIST_PREFIX, hook_list.number);
}

static void leave_to_parent(void)
{
    hook_list.is_parents = true;
    *hook_list.held_excess = '\0';
}

static void finish(bool is_quiet)
{
    (void)is_quiet;
    free(hook_list.pending.items);
    memset(&hook_list, 0, sizeof hook_list);
}

const Component hook_list_component = {
    .share = share, .finish = finish, .after_fork = leave_to_parent};
