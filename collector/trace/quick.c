// The usual call: from a known site, on a known part of the stack, with no details, and with room
// in the file. Nothing here calls a function.
#include "collector/trace/call.h"

#include "collector/output/records.h"
#include "collector/trace/clock.h"
#include "collector/trace/frames.h"
#include "collector/trace/tally.h"

#define unlikely(condition) __builtin_expect(!!(condition), false)

uintptr_t trace_enter_quick(uint32_t function, uintptr_t position, uintptr_t link)
{
    const Thread *thread = thread_if_ready();
    SlotPage *page = frames_find_page(position);
    if (unlikely(!thread || !page || page->stored.tid != thread->tid))
        return 0;
    Frame *frame = &frames_slot(page, position)->frame;
    const Site *site = site_find(hook_get(function), arch_quick_return_address(position, link));
    if (unlikely(!site || frame->key || !clock_try_read(&frame->enter_ns)))
        return 0;
    signal_fence();
    frame->key = site->key;
    return site_stub(site);
}

__attribute__((always_inline)) static inline Frame *frame_of(uint32_t site, uintptr_t position)
{
    Slot *slot = frames_find_slot(position);
    return slot && slot->frame.stored.site == site && slot->frame.stored.function ? &slot->frame
                                                                                  : NULL;
}

__attribute__((always_inline)) static inline bool write_quickly(uint32_t site, uintptr_t position,
                                                                bool as_text)
{
    Thread *thread = thread_if_ready();
    if (unlikely(!thread))
        return false;
    Stream *stream = &thread->stream;
    char *at = stream_cursor(stream);
    uint64_t leave;
    if (unlikely(!clock_try_read(&leave)))
        return false;
    Frame *frame = frame_of(site, position);
    if (unlikely(!frame))
        return false;
    uint32_t function = frame->stored.function;
    if (unlikely(as_text ? !records_try_text(stream, at, hook_get(function), frame->enter_ns, leave)
                         : !records_try_binary(stream, at, function, frame->enter_ns, leave)))
        return false;
    frame->key = 0;
    return true;
}

bool trace_exit_text(uint32_t site, uintptr_t position)
{
    return write_quickly(site, position, true);
}

bool trace_exit_binary(uint32_t site, uintptr_t position)
{
    return write_quickly(site, position, false);
}

bool trace_exit_tally(uint32_t site, uintptr_t position)
{
    uint64_t leave;
    if (unlikely(!clock_try_read(&leave)))
        return false;
    const Thread *thread = thread_if_ready();
    Frame *frame = frame_of(site, position);
    if (unlikely(!thread || !frame || leave < frame->enter_ns))
        return false;
    uint64_t duration = leave - frame->enter_ns;
    const Hook *hook = hook_get(frame->stored.function);
    Tally *tally = tally_find(thread, frame->stored.function);
    if (unlikely(!tally || (duration >= hook->min_duration_ns && tally->written < hook->limit) ||
                 !tally_try_add(tally, duration)))
        return false;
    frame->key = 0;
    return true;
}
