#include "launcher/drain/streams.h"

#include <string.h>

#include "common/format/text.h"

// No process has more hooks. A larger id is damage, and is not worth a look at the hook list.
enum { MOST_FUNCTIONS = 1 << 22 };

ProcessState *process_state_new(DrainedProcess description, uint64_t serial, HookLists *hook_lists)
{
    ProcessState *process = g_rc_box_new(ProcessState);
    *process = (ProcessState){description, serial, .hook_lists = hook_lists};
    return process;
}

static void clear_process(void *box)
{
    ProcessState *process = box;
    hook_names_unref(process->names);
    for (uint32_t i = 0; i < process->head_capacity; i++)
        g_free(process->heads[i].text);
    g_free(process->heads);
}

void process_state_unref(ProcessState *process)
{
    g_rc_box_release_full(process, clear_process);
}

StreamState *stream_state_new(ProcessState *process, uint32_t tid)
{
    StreamState *stream = g_rc_box_new(StreamState);
    *stream = (StreamState){.seen = {g_rc_box_acquire(&process->seen), .tid = tid},
                            .introduction = g_array_new(false, false, sizeof(uint64_t))};
    return stream;
}

DrainedStream *drained_stream_ref(DrainedStream *stream)
{
    return g_rc_box_acquire(stream);
}

static void clear_stream(void *box)
{
    StreamState *stream = box;
    g_array_unref(stream->introduction);
    process_state_unref(process_state(stream->seen.process));
}

void drained_stream_unref(DrainedStream *stream)
{
    g_rc_box_release_full(stream, clear_stream);
}

DrainedFunction drained_function_find(DrainedProcess *process, uint32_t id)
{
    ProcessState *state = process_state(process);
    DrainedFunction function = {.hook_list = process->hook_list};
    if (!id || id >= MOST_FUNCTIONS)
        return function;
    if (!state->names || state->names_number != process->hook_list) {
        hook_names_unref(state->names);
        state->names = hook_names_obtain(state->hook_lists, process->hook_list);
        state->names_number = process->hook_list;
    }
    function.name = hook_names_find(state->names, id, &function.hook_list);
    return function;
}

LineHead process_make_head(ProcessState *process, uint32_t function)
{
    function = function < MOST_FUNCTIONS ? function : 0;
    if (function >= process->head_capacity) {
        uint32_t capacity = 2 * function + 16;
        process->heads = g_renew(LineHead, process->heads, capacity);
        memset(process->heads + process->head_capacity, 0,
               (capacity - process->head_capacity) * sizeof(LineHead));
        process->head_capacity = capacity;
    }
    LineHead *head = &process->heads[function];
    if (head->text)
        return *head;
    const char *name = drained_function_find(&process->seen, function).name;
    g_autofree char *stand_in = name ? NULL : g_strdup_printf("(function-%u)", function);
    head->length = strlen(name ?: stand_in) + 3;
    head->text = g_malloc0(head->length + sizeof(uint64_t));
    g_snprintf(head->text, head->length + 1, "%c %s ", LINE_CALL, name ?: stand_in);
    return *head;
}
