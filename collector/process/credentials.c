#include "collector/process/credentials.h"

#include <linux/capability.h>

#include "collector/output/folder.h"
#include "collector/output/lanes.h"
#include "collector/output/session.h"
#include "collector/runtime/guard.h"
#include "collector/runtime/lifecycle.h"
#include "collector/runtime/settings.h"
#include "collector/system/syscall.h"

// A change that is going to fail must not give anything away.
static bool may_become(uint32_t user)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    uint32_t real = 0, effective = 0, saved = 0;
    sys_call(SYS_capget, &header, sets);
    sys_call(SYS_getresuid, &real, &effective, &saved);
    return user != effective &&
           (sets[0].effective & 1U << CAP_SETUID || user == real || user == saved);
}

static void admit(uint32_t user)
{
    if (!settings.folder || user == 0 || user == UINT32_MAX || !may_become(user))
        return;
    Guard guard = guard_enter_locked();
    if (folder_admit(user))
        lifecycle_share();
    // Otherwise it holds the records of a process that stays privileged.
    if (hooks_are_armed && session_is_ours())
        lanes_hand_over(user);
    guard_leave(guard);
}

static void admit_first(ArchRegisters *registers)
{
    admit(arch_arguments(registers)[0]);
}

static void admit_second(ArchRegisters *registers)
{
    admit(arch_arguments(registers)[1]);
}

const Listener credentials_first_listener = {.on_enter = admit_first};
const Listener credentials_second_listener = {.on_enter = admit_second};
