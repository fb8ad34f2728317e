#include "collector/process/exec.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "collector/output/folder.h"
#include "collector/output/lanes.h"
#include "collector/output/ledger.h"
#include "collector/output/mirror.h"
#include "collector/output/session.h"
#include "collector/process/environment.h"
#include "collector/process/executable.h"
#include "collector/process/family.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/settings.h"
#include "collector/system/file.h"
#include "collector/system/format.h"
#include "collector/system/memory.h"
#include "collector/system/message.h"
#include "collector/system/pages.h"
#include "collector/trace/frames.h"
#include "collector/trace/rescue.h"
#include "collector/trace/tally.h"
#include "common/format/files.h"

// The exec that this thread, or its vfork child, is in.
static _Thread_local struct {
    char **environment; // ours, to be freed
    uintptr_t position; // on the stack
    uint32_t tid;
    uint32_t offset; // of its LedgerExec, which the next attempt uses again; or 0
} attempt __attribute__((tls_model("initial-exec")));

// The kernel answers a bad pointer with EFAULT, so we must not follow one.
static bool is_string(Memory *memory, const char *text)
{
    for (const char *next = text;; next++) {
        bool is_new_page = next == text || (uintptr_t)next % PROBE_PAGE_BYTES == 0;
        if (is_new_page && !memory_is_readable(memory, (uintptr_t)next, 1))
            return false;
        if (!*next)
            return true;
    }
}

static bool are_readable(const char *path, char *const *environment)
{
    Memory memory;
    memory_reset(&memory, (uintptr_t)&memory);
    for (; memory_is_readable(&memory, (uintptr_t)environment, sizeof *environment); environment++)
        if (!*environment || !is_string(&memory, *environment))
            return !*environment && is_string(&memory, path);
    return false;
}

// Since the offset was noted, there may have been a fork or another recording.
static LedgerExec *find_entry(void)
{
    LedgerExec *entry = attempt.offset ? (LedgerExec *)ledger_block_at(attempt.offset) : NULL;
    return entry && entry->block.kind == LEDGER_EXEC && entry->tid == attempt.tid ? entry : NULL;
}

static LedgerExec *obtain_entry(void)
{
    uint64_t offset = 0;
    LedgerExec *entry = find_entry();
    if (entry || !(entry = ledger_allocate(sizeof *entry, &offset)))
        return entry;
    attempt.offset = offset;
    entry->tid = attempt.tid;
    ledger_publish(&entry->block, LEDGER_EXEC);
    return entry;
}

static AwaitedExec *find_awaited(uint32_t pid)
{
    AwaitedExec *all = session_to_change()->execs;
    for (AwaitedExec *awaited = all; awaited < all + SESSION_EXECS; awaited++)
        if (__atomic_load_n(&awaited->pid, __ATOMIC_ACQUIRE) == pid)
            return awaited;
    return NULL;
}

static bool await_confirmation(void)
{
    uint32_t pid = sys_call(SYS_getpid);
    // One that has our id is of a process that died in its exec.
    AwaitedExec *awaited = find_awaited(pid);
    while (!awaited && (awaited = find_awaited(0)))
        if (!__sync_bool_compare_and_swap(&awaited->pid, 0, pid))
            awaited = NULL;
    if (awaited)
        *awaited = (AwaitedExec){pid, ledger_number(), attempt.offset};
    return awaited;
}

static void stop_awaiting(void)
{
    AwaitedExec *awaited = find_awaited(sys_call(SYS_getpid));
    if (awaited)
        __atomic_store_n(&awaited->pid, 0, __ATOMIC_RELEASE);
}

void exec_confirm(void)
{
    const AwaitedExec *awaited = find_awaited(sys_call(SYS_getpid));
    if (!awaited)
        return;
    uint64_t at = awaited->offset + offsetof(LedgerExec, outcome);
    uint32_t ledger = awaited->ledger, outcome = EXEC_SUCCEEDED;
    stop_awaiting();
    if (mirror_store_in_ledger(ledger, at, outcome))
        return;
    int descriptor = folder_open_numbered(FILE_LEDGER_PREFIX, ledger, 0);
    if (descriptor < 0)
        return;
    if (sys_call(SYS_lseek, descriptor, 0, SEEK_END) > (long)at && at < file_size_limit())
        file_write_at(descriptor, at, &outcome, sizeof outcome);
    sys_call(SYS_close, descriptor);
}

// Why the program will not be traced, or NULL.
static const char *find_obstacle(ExecutableKind kind, char *const *environment)
{
    const char *lack = environment_find_lack(environment);
    if (lack)
        return strcmp(lack, "LD_PRELOAD") == 0 ? "its environment lacks LD_PRELOAD"
                                               : "its environment lacks RECORD_CONF";
    if (kind == EXECUTABLE_STATIC)
        return "it is linked statically";
    return kind == EXECUTABLE_PRIVILEGED ? "it is setuid or setgid" : NULL;
}

// Its stderr may lead to its parent, so the recording says it too.
static void tell(const char *path, const char *obstacle)
{
    size_t length = strlen(path), most = sizeof((LedgerExec *)0)->untraced / 2;
    const char *name = length > most ? path + length - most : path;
    char text[sizeof((LedgerExec *)0)->untraced];
    format_text(text, sizeof text, "%s%s is not traced: %s", name == path ? "" : "...",
                *name ? name : "a program", obstacle);
    if (session_mark(MARK_TOLD, text))
        return;
    message_problem("the child %s", text);
    LedgerExec *entry = obtain_entry();
    if (entry)
        memcpy(entry->untraced, text, sizeof text);
}

static void note_attempt(bool will_be_confirmed)
{
    bool has_calls = local.owned && local.owned->generation == thread_generation.value;
    LedgerExec *entry = has_calls && !thread_is_vfork_child() ? obtain_entry() : find_entry();
    if (!entry)
        return;
    entry->time_ns = thread_is_vfork_child() ? 0 : clock_read();
    entry->outcome = will_be_confirmed && !thread_is_vfork_child() && await_confirmation()
                         ? EXEC_UNDER_WAY
                         : EXEC_PRESUMED;
}

static size_t measure(char *const *strings)
{
    size_t size = 0;
    for (; *strings; strings++)
        size += strlen(*strings) + 1 + sizeof *strings;
    return size;
}

// Returns NULL if there is to be no handover. One must not make the exec fail with E2BIG.
static char **hand_over(int folder, const char *path, char *const *arguments,
                        char *const *environment)
{
    enum { LEAST_LIMIT = 128 << 10, ROOM_FOR_PATHS = 8 << 10 };
    if (!family_key() || !are_readable(path, arguments) || !are_readable(path, environment))
        return NULL;
    char **ours = family_hand_over(folder, path, environment);
    if (!ours || measure(arguments) + measure(ours) + ROOM_FOR_PATHS < LEAST_LIMIT)
        return ours;
    free(ours);
    return NULL;
}

// In each function of the family, the program's arguments stand before its environment.
static void prepare(int folder, const char *path, uint64_t *argument)
{
    static char *const empty[] = {NULL};
    char *const *environment = (char *const *)*argument ?: empty;
    if (!environment_is_passed_on()) {
        char **ours = hand_over(folder, path, (char *const *)argument[-1] ?: empty, environment);
        note_attempt(ours);
        if (ours)
            *argument = (uintptr_t)(attempt.environment = ours);
        return;
    }
    ExecutableKind kind =
        are_readable(path, environment) ? executable_classify(folder, path) : EXECUTABLE_ABSENT;
    if (kind == EXECUTABLE_ABSENT)
        return;
    bool is_off = environment_is_switched_off(environment);
    const char *obstacle = is_off ? NULL : find_obstacle(kind, environment);
    if (obstacle)
        tell(path, obstacle);
    note_attempt(!is_off && !obstacle && kind == EXECUTABLE_ORDINARY &&
                 environment_preloads_collector(environment));
    char **ours = environment_for_descendant(environment);
    if (ours) {
        *argument = (uintptr_t)ours;
        attempt.environment = ours;
    }
}

static void before_exec(ArchRegisters *registers, int folder, uint64_t path, uint64_t *environment)
{
    Guard guard = guard_enter_locked();
    attempt.position = arch_stack_position(registers);
    attempt.tid = sys_call(SYS_gettid);
    if (hooks_are_armed && settings.folder)
        prepare(folder, (const char *)path, environment);
    if (hooks_are_armed && !thread_is_vfork_child())
        lanes_set_ending(true);
    if (hooks_are_armed)
        rescue_last_records();
    guard_leave(guard);
}

static void forget_attempt(void)
{
    // A child that shares this storage for good may be in an exec of its own.
    if (!local.has_clone_vm_child)
        free(attempt.environment);
    attempt.environment = NULL;
    attempt.position = 0;
}

bool exec_is_under_way(void)
{
    return attempt.position;
}

void exec_after_failure(ArchRegisters *registers)
{
    (void)registers;
    Guard guard = guard_enter_locked();
    if (hooks_are_armed && !thread_is_vfork_child())
        lanes_set_ending(false);
    LedgerExec *entry = hooks_are_armed ? find_entry() : NULL;
    if (entry) {
        entry->outcome = EXEC_FAILED;
        entry->untraced[0] = '\0';
        stop_awaiting();
    }
    forget_attempt();
    guard_leave(guard);
}

static void count_calls_since(Thread *vfork_child, Slot *slot)
{
    if (slot->frame.stored.function && slot->frame.enter_ns >= vfork_child->start_ns) {
        tally_untimed(vfork_child, slot->frame.stored.function);
        slot->frame.key = 0;
    }
    while (slot->open && slot->open->frame.enter_ns >= vfork_child->start_ns) {
        tally_untimed(vfork_child, slot->open->frame.stored.function);
        frames_remove(slot, &slot->open);
    }
}

void exec_end_vfork_child(uintptr_t position)
{
    if (!attempt.position)
        return;
    Thread *vfork_child = threads_first();
    while (vfork_child && !(vfork_child->is_vfork_child && vfork_child->tid == attempt.tid))
        vfork_child = vfork_child->next;
    // The child may have been on its signal stack, with other threads' stacks in between.
    enum { DEEPEST_CHILD = 256 << 10 };
    uintptr_t top = position - attempt.position < DEEPEST_CHILD ? position : attempt.position;
    for (uintptr_t at = attempt.position >> SLOT_SHIFT; vfork_child && at <= top >> SLOT_SHIFT;
         at++) {
        Slot *slot = frames_find_slot(at << SLOT_SHIFT);
        if (slot)
            count_calls_since(vfork_child, slot);
    }
    forget_attempt();
}

static void before_execve(ArchRegisters *registers)
{
    uint64_t *arguments = arch_arguments(registers);
    before_exec(registers, AT_FDCWD, arguments[0], &arguments[2]);
}

static void before_execveat(ArchRegisters *registers)
{
    uint64_t *arguments = arch_arguments(registers);
    before_exec(registers, (int)arguments[0], arguments[1], &arguments[3]);
}

static void before_fexecve(ArchRegisters *registers)
{
    uint64_t *arguments = arch_arguments(registers);
    before_exec(registers, (int)arguments[0], (uintptr_t) "", &arguments[2]);
}

bool exec_is_syscall(uint64_t number)
{
    return number == SYS_execve || number == SYS_execveat;
}

void exec_before_syscall(ArchRegisters *registers)
{
    uint64_t *arguments = arch_arguments(registers);
    if (arguments[0] == SYS_execve)
        before_exec(registers, AT_FDCWD, arguments[1], &arguments[3]);
    else if (arguments[0] == SYS_execveat)
        before_exec(registers, (int)arguments[1], arguments[2], &arguments[4]);
}

const Listener exec_execve_listener = {.change_arguments = before_execve,
                                       .on_exit = exec_after_failure};
const Listener exec_execveat_listener = {.change_arguments = before_execveat,
                                         .on_exit = exec_after_failure};
const Listener exec_fexecve_listener = {.change_arguments = before_fexecve,
                                        .on_exit = exec_after_failure};
