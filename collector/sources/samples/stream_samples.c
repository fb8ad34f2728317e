#include "collector/sources/samples/stream_samples.h"

#include <string.h>

#include "collector/output/listed_addresses.h"
#include "collector/runtime/settings.h"
#include "collector/trace/records.h"
#include "common/format/waits.h"

static WaitObject vdso_range;

bool stream_samples_start(void)
{
    listed_addresses_find_vdso(&vdso_range.scope, &vdso_range.id);
    return settings.sample_period_ns && lanes_are_sifted();
}

void stream_samples_write(const Stack *stack, uint64_t time_ns, uint32_t weight, uint32_t flags)
{
    Thread *thread = local.is_agent ? NULL : thread_find() ?: thread_create();
    if (!thread || !stack)
        return;
    uint64_t payload[WAITS_MOST_WORDS];
    WaitRecord sample = {
        time_ns,
        time_ns,
        vdso_range,
        .running_ns = settings.sample_period_ns,
        .peer = flags | (stack->begins_in_collector ? SAMPLE_IN_COLLECTOR : 0),
        .count = weight,
        .flags = stack->is_cut || stack->depth > WAIT_MOST_FRAMES ? WAIT_STACK_IS_CUT : 0,
        .depth = stack->depth < WAIT_MOST_FRAMES ? stack->depth : WAIT_MOST_FRAMES,
    };
    memcpy(payload, &sample, sizeof sample);
    memcpy(payload + sizeof sample / 8, stack->addresses, sample.depth * sizeof *stack->addresses);
    records_write_waits(thread, WAITS_SAMPLE, payload, wait_words(&sample));
}
