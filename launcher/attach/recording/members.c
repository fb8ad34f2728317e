#include "launcher/attach/recording/members.h"

#include "common/cli/command.h"
#include "launcher/attach/descendants.h"
#include "launcher/attach/family.h"
#include "launcher/attach/injection.h"
#include "launcher/attach/refusal.h"

static void member_free(void *item)
{
    Member *member = item;
    link_close(&member->link);
    target_close(&member->target);
    g_clear_pointer(&member->copies, g_ptr_array_unref);
    g_clear_pointer(&member->standing, g_array_unref);
    g_free(member->program);
    g_free(member);
}

static void add(Members *members, pid_t pid, bool is_named, bool is_initial)
{
    Member *member = g_new(Member, 1);
    *member = (Member){.pid = pid,
                       .is_named = is_named,
                       .is_initial = is_initial,
                       .is_too_late = members->is_closed,
                       .found_us = g_get_monotonic_time(),
                       .link = {.commands = -1, .events = -1}};
    g_ptr_array_add(members->all, member);
}

void members_init(Members *members, const GArray *named)
{
    members->all = g_ptr_array_new_with_free_func(member_free);
    members->bequests = g_array_new(false, false, sizeof(Link));
    g_array_set_clear_func(members->bequests, (GDestroyNotify)link_close);
    for (guint i = 0; i < named->len; i++)
        add(members, g_array_index(named, pid_t, i), true, true);
}

void members_clear(Members *members)
{
    g_clear_pointer(&members->all, g_ptr_array_unref);
    g_clear_pointer(&members->bequests, g_array_unref);
}

static char *read_program(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
    return g_file_read_link(path, NULL);
}

static bool has_moved_on(const Member *member)
{
    if (member->state == MEMBER_LINKED)
        return link_is_over(&member->link) && !link_runs_same_program(&member->link);
    g_autofree char *program = member->state == MEMBER_LEFT_OUT ? read_program(member->pid) : NULL;
    return !family_is_alive(member->pid) || g_strcmp0(program, member->program) != 0;
}

static void retire(Members *members, guint index)
{
    Member *member = members->all->pdata[index];
    pid_t pid = member->pid;
    g_array_append_val(members->bequests, member->link);
    member->link.commands = member->link.events = -1;
    member->pid = 0;
    if (index)
        g_ptr_array_remove_index(members->all, index);
    if (family_is_alive(pid))
        add(members, pid, false, false);
}

void members_update(Members *members, bool are_initial)
{
    for (guint i = members->all->len; i-- > 0;) {
        const Member *member = members->all->pdata[i];
        if (member->pid && has_moved_on(member))
            retire(members, i);
    }
    for (guint i = members->bequests->len; i-- > 0;)
        if (!link_has_readers(&g_array_index(members->bequests, Link, i)))
            g_array_remove_index_fast(members->bequests, i);
    // Each is a root, so that it is still followed when its parent has ended.
    g_autoptr(GArray) known = g_array_new(false, false, sizeof(pid_t));
    for (guint i = 0; i < members->all->len; i++) {
        const Member *member = members->all->pdata[i];
        if (member->pid)
            g_array_append_val(known, member->pid);
    }
    g_autoptr(GArray) pids = family_list(known, true);
    for (guint i = known->len; i < pids->len; i++)
        add(members, g_array_index(pids, pid_t, i), false, are_initial);
}

// After `server & record -p $!`, the exec may be under way, or the loader not yet at libc.
static bool is_loading(pid_t pid, const char *maps)
{
    // The kernel fills in the auxiliary vector last in an exec.
    g_autofree char *vector = process_read(pid, "auxv");
    return (*maps && !*vector) ||
           (g_regex_match_simple("/ld-(linux|2\\.)", maps, G_REGEX_RAW, 0) &&
            !g_regex_match_simple(" r-xp .*/libc(\\.so|-2\\.)", maps, G_REGEX_RAW, 0));
}

// Patience has an end: a loader that distrusts the environment leaves the handover there for good,
// and a program may have no libc.
bool member_is_starting(const Member *member)
{
    enum { LOADING_US = 2 * G_USEC_PER_SEC, STARTING_US = 20 * G_USEC_PER_SEC };
    if (member->state != MEMBER_FOUND || !member->pid)
        return false;
    bool has_handover = !member->is_initial && descendant_is_starting(member->pid);
    if (!has_handover && !member->is_named)
        return false;
    g_autofree char *maps = process_read(member->pid, "maps");
    return (has_handover || is_loading(member->pid, maps)) &&
           g_get_monotonic_time() - member->found_us <
               (strstr(maps, "/librecord.so") ? STARTING_US : LOADING_US);
}

bool member_open(Member *member, GError **error)
{
    enum { NAP_US = 2000 };
    while (member->is_named && member_is_starting(member))
        g_usleep(NAP_US);
    if (!member->is_named && descendant_shares_memory(member->pid))
        return false;
    if (target_open(&member->target, member->pid, error) &&
        injection_check(&member->target, error) &&
        (member->is_named ||
         (!member_is_starting(member) && descendant_check(&member->target, error)))) {
        member->state = MEMBER_OPENED;
        return true;
    }
    target_close(&member->target);
    member->target = (Target){0};
    return false;
}

void member_leave_out(Member *member, const char *reason)
{
    member->state = MEMBER_LEFT_OUT;
    member->program = read_program(member->pid);
    if (member->is_named || (member->program && family_is_alive(member->pid)) ||
        (!member->target.modules && family_is_alive(member->pid)))
        command_message("process %d is %s: %s", member->pid,
                        member->is_heir ? "recorded, but may keep its patches" : "left out",
                        reason);
}
