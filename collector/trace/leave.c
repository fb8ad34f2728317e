#include "collector/trace/call.h"

#include <errno.h>

#include "collector/runtime/clock.h"
#include "collector/runtime/settings.h"
#include "collector/trace/details.h"
#include "collector/trace/frames.h"
#include "collector/trace/tally.h"

#define IN_LINE __attribute__((always_inline)) inline

enum { LONG_CHAIN = 256 };

typedef struct {
    const Site *site;
    uintptr_t position;
    const uint64_t *fingerprint; // NULL if not known
    const uint64_t *results;     // NULL if there are none
    uint64_t leave_ns;           // 0 if the calls cannot be timed
    Text values;                 // of a point
} Exit;

IN_LINE static bool write_call(Thread *thread, CallRecord *record, const Exit *exit,
                               const Call *call)
{
    const Hook *hook = record->hook;
    char line[DETAILS_LINE_SIZE];
    void *kept = call && call->has_fingerprint && hook->detail_size ? call->details : NULL;
    if (kept || hook->details & (HOOK_DETAIL_ID | HOOK_DETAIL_CALLER)) {
        bool is_tail_call = hook->details & HOOK_DETAIL_CALLER && call &&
                            (call->is_tail_call || site_outer(exit->site));
        details_exit(record, thread, is_tail_call ? NULL : exit->site, exit->results, kept, line);
    }
    return records_write_call(thread, record);
}

// `call` is NULL for a frame that is not on a list.
IN_LINE static void record(Thread *thread, const Exit *exit, const Frame *frame, const Call *call)
{
    uint32_t function = frame->stored.function;
    if (!exit->leave_ns || !thread) {
        tally_untimed(thread, function);
        return;
    }
    // The counters of two CPUs may be a few ticks apart.
    uint64_t leave = exit->leave_ns, enter = frame->enter_ns < leave ? frame->enter_ns : leave;
    if (__builtin_expect(leave - enter >= MILLISECOND_NS, false))
        lifecycle_time_passed();
    const Hook *hook = hook_get(function);
    bool is_wanted = leave - enter >= hook->min_duration_ns;
    Tally *limited = NULL;
    if (is_wanted && hook->limit != UNLIMITED) {
        limited = tally_obtain(thread, function);
        is_wanted = limited && limited->written < hook->limit;
    }
    if (!is_wanted) {
        tally_timed(thread, function, leave - enter, false);
        return;
    }
    CallRecord written = {.hook = hook, enter, leave, .values = exit->values};
    if (write_call(thread, &written, exit, call)) {
        if (limited)
            arch_add(&limited->written, 1);
        return;
    }
    bool is_over_budget = thread->stream.error == EDQUOT && settings.max_size != UNLIMITED;
    tally_timed(thread, written.hook->id, written.leave - written.enter, !is_over_budget);
}

// A vfork child returns through frames that its parent has yet to return through.
static bool is_hosts(const Frame *frame, const Thread *thread)
{
    return thread ? thread->is_vfork_child && frame->enter_ns < thread->start_ns
                  : thread_is_vfork_child();
}

static void close_list(Thread *thread, const Exit *exit, Slot *slot, Call **link)
{
    size_t closed = 0;
    for (; link && !is_hosts(&(*link)->frame, thread); closed++) {
        record(thread, exit, &(*link)->frame, *link);
        link = frames_remove(slot, link);
    }
    if (closed > LONG_CHAIN)
        frames_tidy(slot);
}

static void close_calls(const Exit *exit)
{
    Thread *thread = thread_find();
    const Site *site = exit->site;
    Slot *slot = frames_find_slot(exit->position);
    if (!slot)
        return;
    bool is_in_place = slot->frame.key == site->key;
    Call **link = is_in_place ? NULL : frames_match(slot, site, exit->fingerprint);
    if (!is_in_place && !link) {
        if (thread && !thread->is_vfork_child && !hook_is_watched(hook_get(site->function)) &&
            frames_were_dropped()) {
            tally_abandoned(thread, site->function, -1);
            tally_untimed(thread, site->function);
        }
        return;
    }
    if (is_hosts(link ? &(*link)->frame : &slot->frame, thread))
        return;

    // A coroutine may finish its call on a thread that has made none.
    thread = thread ?: thread_create();
    if (link) {
        close_list(thread, exit, slot, link);
    } else {
        record(thread, exit, &slot->frame, NULL);
        slot->frame.key = 0;
    }
    if (thread)
        thread_log_pause(thread);
}

// The budget takes leaving to cost what entering does, but a result may be a long text.
IN_LINE static void meter_result(const Hook *hook, uint64_t leave_ns)
{
    enum { LEAST_NS = 300 };
    uint64_t ns = hook->metering == HOOK_METERED && hook->capture ? clock_read() - leave_ns : 0;
    if (ns >= LEAST_NS && ns < LONGEST_VALUES_NS && !local.guarded_ns)
        local.values_ns += (uint32_t)ns;
}

IN_LINE static void exit_site(const Site *site, ArchRegisters *registers)
{
    const Hook *hook = hook_get(site->function);
    if (hooks_are_armed) {
        uint64_t leave_ns = clock_read();
        uint64_t fingerprint = arch_fingerprint(registers);
        FOR_EACH_LISTENER (listener, hook)
            if (listener->on_return)
                listener->on_return(site, registers);
        close_calls(&(Exit){site, arch_stack_position(registers), &fingerprint,
                            arch_results(registers), .leave_ns = leave_ns});
        meter_result(hook, leave_ns);
    }
    FOR_EACH_LISTENER (listener, hook)
        if (listener->on_exit)
            listener->on_exit(registers);
}

__attribute__((noinline)) static void exit_any(uint32_t number, ArchRegisters *registers)
{
    for (const Site *site = site_numbered(number); site; site = site_outer(site))
        exit_site(site, registers);
}

void trace_exit_general(uint32_t site, ArchRegisters *registers)
{
    // The usual call with a prototype is alone in its slot.
    const Site *from = site_numbered(site);
    Thread *thread = hook_get(from->function)->path == HOOK_PATH_CAPTURE ? thread_if_ready() : NULL;
    Slot *slot = thread ? frames_find_recent_slot(thread, arch_stack_position(registers)) : NULL;
    const Call *call = slot ? slot->open : NULL;
    if (__builtin_expect(!call || call->next || call->frame.key != from->key, false)) {
        exit_any(site, registers);
        return;
    }
    uint64_t leave_ns = clock_read();
    record(thread, &(Exit){from, .results = arch_results(registers), .leave_ns = leave_ns},
           &call->frame, call);
    frames_remove_sole(slot);
    meter_result(hook_get(from->function), leave_ns);
    thread_log_pause(thread);
}

void trace_exit_by_exception(const Site *site, uintptr_t position)
{
    close_calls(&(Exit){.site = site, .position = position, .leave_ns = clock_read()});
}

void trace_exit_untimed(const Site *site, ArchRegisters *registers)
{
    uint64_t fingerprint = arch_fingerprint(registers);
    close_calls(&(Exit){
        .site = site, .position = arch_stack_position(registers), .fingerprint = &fingerprint});
}

void trace_exit_span(Thread *thread, uint32_t function, uint64_t enter_ns, uint64_t leave_ns)
{
    Frame frame = {.stored = {.enter_ns = enter_ns, .function = function}};
    record(thread, &(Exit){.leave_ns = leave_ns}, &frame, NULL);
    if (thread)
        thread_log_pause(thread);
}

void trace_pass_point(Thread *thread, uint32_t function, const char *values, size_t length)
{
    if (thread)
        thread_log_pause(thread);
    uint64_t now = clock_read();
    Frame frame = {.stored = {.enter_ns = now, .function = function}};
    record(thread, &(Exit){.leave_ns = now, .values = {values, length}}, &frame, NULL);
}
