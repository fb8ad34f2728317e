// Keeps the system call in which a thread may block in the ledger, where it outlasts a signal that
// kills the process. This is on the path of every such call, so it stores only what is at hand.
#pragma once

#include "collector/output/listed_addresses.h"
#include "collector/sources/waits/descriptors.h"
#include "collector/sources/waits/roles.h"
#include "collector/trace/thread.h"

static inline void last_wait_publish(LedgerWait *wait, uint64_t pc, uint64_t now)
{
    wait->pc = listed_address(pc);
    signal_fence();
    wait->start_ns = now;
}

static inline void last_wait_describe_transfer(LedgerWait *wait, const Descriptor *descriptor,
                                               bool is_write)
{
    wait->kind = descriptor->kind;
    wait->object.scope = descriptor->object.scope;
    wait->object.id = descriptor->object.id;
    wait->object.type = descriptor->object.type;
    wait->object.for_room = is_write && descriptor->kind != WAIT_FILE;
}

// For one that may wait.
static inline void last_wait_describe_futex(LedgerWait *wait, uint32_t pid, const SystemCall *call)
{
    bool is_lock = futex_action(call) == FUTEX_LOCKS;
    wait->kind = is_lock ? WAIT_LOCK : WAIT_FUTEX;
    wait->object = wait_object(OBJECT_FUTEX, pid, call->arguments[0]);
    wait->value = is_lock || futex_is_private(call) ? 0 : call->arguments[2];
}

// For any call, once it is noted in the thread's state. Does nothing if the call does not wait, or
// not for anything that its number tells.
void last_wait_begin(const Thread *thread, const SystemCall *call);

static inline void last_wait_end(const Thread *thread)
{
    if (thread->waits.in_ledger)
        thread->waits.in_ledger->start_ns = 0;
}
