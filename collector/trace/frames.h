// What is known of the calls that are open: when each began, and from which site (site.h).
//
// A call's entry and its return must find the same state. A stack of our own would do, until a
// longjmp skips some returns or a coroutine switches stacks. So the key is the *position*, the
// caller's stack pointer, which is the same at both moments. We keep a *shadow* of the program's
// stacks, made a page at a time, with one *slot* for each 16 bytes:
//
//     position / 4096  ->  SlotPage          position % 4096 / 16  ->  Slot
//
// A slot belongs to whoever runs on that part of the stack. So it needs no lock, a signal handler
// never touches it, and a coroutine takes it along to another thread. The pages lie in the ledger,
// so the calls that were open can be read however the process died.
//
// Usually a slot holds one call in place, as a Frame: the entry stores the time and the site's key,
// and the return checks the key and clears it. Anything more goes on the slot's list of Calls:
//  - a call with details, such as captured arguments;
//  - a chain of tail calls, which all have one position;
//  - calls that a new one found there. They were left by longjmp, or belong to coroutines that
//    share one stack and will yet return, so the newest few are kept.
//
// Stacks come and go, so once there are many pages, a *sweep* takes back those that have no open
// call. It spares each thread's recent pages, and a call is entered only on one of those.
//
// If the shadow is wrong, a measurement is lost. Where a call returns to never depends on it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collector/system/table.h"
#include "collector/trace/site.h"
#include "collector/trace/thread.h"
#include "common/format/ledger.h"

typedef union {
    LedgerFrame stored;
    struct {
        uint64_t enter_ns;
        uint64_t key; // of its site; 0 when closed
    };
} Frame;

typedef struct Call {
    Frame frame;
    uint32_t tid;
    bool is_tail_call; // of the next call on the list from the same site
    bool has_fingerprint;
    uint64_t fingerprint;
    struct Call *next;
    void *details;
    size_t detail_capacity;
} Call;

typedef struct {
    // While the list is in use, this has no function, and its site is the list's length.
    Frame frame;
    Call *open; // newest first
    Call *spare;
} Slot;

enum { SLOT_SHIFT = 4, SLOT_PAGE_SHIFT = 12, SLOTS_PER_PAGE = 1 << (SLOT_PAGE_SHIFT - SLOT_SHIFT) };

typedef struct SlotPage {
    LedgerFrames stored;
    uintptr_t number; // of the page of stack that it shadows
    struct SlotPage *next_free;
    bool is_leaving; // a sweep is about to take it back, or has
    char gap[LEDGER_ALIGNMENT - sizeof(LedgerFrames) - 2 * sizeof(uintptr_t) - sizeof(bool)];
    Slot slots[SLOTS_PER_PAGE];
} SlotPage;

extern Table *frames_pages __attribute__((visibility("hidden")));
extern uint32_t frames_sweeps __attribute__((visibility("hidden")));

static inline SlotPage *frames_find_page(uintptr_t position)
{
    for (;;) {
        uint32_t sweeps = __atomic_load_n(&frames_sweeps, __ATOMIC_ACQUIRE);
        SlotPage *page =
            table_find(&frames_pages, offsetof(SlotPage, number), position >> SLOT_PAGE_SHIFT);
        if (page)
            return page;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (sweeps == __atomic_load_n(&frames_sweeps, __ATOMIC_RELAXED))
            return NULL;
    }
}

static inline Slot *frames_slot(SlotPage *page, uintptr_t position)
{
    return &page->slots[(position >> SLOT_SHIFT) % SLOTS_PER_PAGE];
}

static inline Slot *frames_find_slot(uintptr_t position)
{
    SlotPage *page = frames_find_page(position);
    return page ? frames_slot(page, position) : NULL;
}

// Only on a page that the thread has entered a call on of late.
static inline Slot *frames_find_recent_slot(const Thread *thread, uintptr_t position)
{
    uintptr_t number = position >> SLOT_PAGE_SHIFT;
    SlotPage *page = thread->recent_pages[number % THREAD_RECENT_PAGES];
    if (__builtin_expect(!page || page->number != number, false))
        return NULL;
    Slot *slot = frames_slot(page, position);
    if (!slot)
        __builtin_unreachable();
    return slot;
}

static inline void frames_move_call(Call **from, Call **to)
{
    Call *call = *from;
    *from = call->next;
    signal_fence();
    call->next = *to;
    signal_fence();
    *to = call;
}

// Finds or makes the slot. Returns NULL when out of memory.
Slot *frames_obtain_slot(Thread *thread, uintptr_t position);

// Puts a call from `site` on the slot's list, with room for its details. Its frame is left for the
// caller to open. Returns NULL when out of memory, or when the chain of tail calls is too long.
Call *frames_push(Thread *thread, Slot *slot, const Site *site, bool is_tail_call,
                  uint64_t fingerprint, size_t detail_size);

// What frames_push and frames_remove do for a call that is alone in its slot, which is the usual
// one with details. The first returns NULL, having done nothing, unless the slot is ready for it.
static inline Call *frames_push_sole(const Thread *thread, Slot *slot, uint64_t fingerprint,
                                     size_t detail_size)
{
    Call *call = slot->spare;
    if (__builtin_expect(slot->frame.key || !call || call->detail_capacity < detail_size, false))
        return NULL;
    call->tid = thread->tid;
    call->is_tail_call = false;
    call->has_fingerprint = true;
    call->fingerprint = fingerprint;
    slot->frame.key = (Frame){.stored.site = 1}.key;
    frames_move_call(&slot->spare, &slot->open);
    return call;
}

static inline void frames_remove_sole(Slot *slot)
{
    slot->open->frame.key = 0;
    frames_move_call(&slot->open, &slot->spare);
    slot->frame.key = 0;
}

// Returns the link to the listed call that a return through `site` ends, or NULL. With
// `fingerprint` NULL, the newest.
Call **frames_match(Slot *slot, const Site *site, const uint64_t *fingerprint);
// How many calls of a chain a stack shows.
enum { FRAMES_LONGEST_SHOWN_CHAIN = 32 };
// Stores the functions of the calls that a return through `site` would end, the newest first, and
// returns how many. Changes nothing, so it may interrupt the slot's owner.
size_t frames_list_chain(const Site *site, uintptr_t position, uint32_t *functions, size_t most);
// Takes that call off the list. Returns the link to the call that had tail-called it, or NULL.
Call **frames_remove(Slot *slot, Call **link);
// Hands back what the slot need not keep, after many calls were removed.
void frames_tidy(Slot *slot);

// Whether a call that comes back to no frame was one that we gave up on. Otherwise it is the
// parent's, from before a fork.
bool frames_were_dropped(void);

// Forgets every open call. Needs the collector's lock.
void frames_abandon(void);
// The same, but frees what it can, once no thread is in the collector.
void frames_free(void);
