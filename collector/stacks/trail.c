#include "collector/stacks/trail.h"

#include <stdlib.h>
#include <string.h>

#include "collector/stacks/code_map.h"
#include "collector/trace/frames.h"

enum { MOST_TRAILS = 12, ROOM_WORDS = 1000 };

// Its landmarks follow, and then the addresses of its stack.
typedef struct {
    uint64_t pc, sp, link, frame_pointer;
    uint64_t code_generation;
    uint16_t landmark_count;
    uint16_t depth;
    bool needs_frame_pointer;
} Stored;

// When it is full, it begins anew.
struct Trails {
    // A signal handler must not change what the thread is reading.
    bool is_being_read;
    uint8_t count;
    uint16_t used_words;
    struct {
        uint16_t tag;
        uint16_t first_word;
    } index[MOST_TRAILS];
    uint64_t words[ROOM_WORDS];
};

void trail_begin(Trail *trail, const Context *context)
{
    trail->is_lost = trail->is_whole = trail->needs_first_frame_pointer = false;
    trail->first_sp = context->registers[arch_conventions.sp];
    trail->frame_pointer_place = trail->count = 0;
}

static void note(Trail *trail, uintptr_t place, uint64_t value, uint32_t site)
{
    uintptr_t offset = place - trail->first_sp;
    trail->is_lost |= offset > UINT32_MAX || trail->count == TRAIL_MOST_LANDMARKS;
    if (!trail->is_lost)
        trail->landmarks[trail->count++] = (Landmark){value, offset, site};
}

void trail_note_word(Trail *trail, uintptr_t place, uint64_t value)
{
    note(trail, place, value, 0);
}

void trail_note_frame_pointer(Trail *trail, uint64_t value)
{
    if (trail->frame_pointer_place)
        trail_note_word(trail, trail->frame_pointer_place, value);
    else
        trail->needs_first_frame_pointer = true;
}

static uint64_t digest_calls(const Site *site, uintptr_t position)
{
    uint32_t functions[FRAMES_LONGEST_SHOWN_CHAIN];
    size_t count = frames_list_chain(site, position, functions, FRAMES_LONGEST_SHOWN_CHAIN);
    uint64_t digest = site->return_address;
    for (size_t i = 0; i < count; i++)
        digest = digest * 0x9e3779b97f4a7c15 + functions[i];
    return digest;
}

void trail_note_site(Trail *trail, const Site *site, uintptr_t position)
{
    if (!trail->is_lost)
        note(trail, position, digest_calls(site, position), site->number);
}

static uint16_t tag_of(const Context *context)
{
    return context->registers[arch_conventions.pc] ^ context->registers[arch_conventions.sp];
}

static uint64_t link_of(const Context *context)
{
    return arch_conventions.link ? context->registers[arch_conventions.link] : 0;
}

void trails_add(Trails **trails, const Trail *trail, const Context *context,
                const uint64_t *addresses, uint32_t depth, uint64_t code_generation)
{
    if (trail->is_lost || !trail->is_whole || depth > TRAIL_MOST_FRAMES)
        return;
    if (!*trails && (*trails = malloc(sizeof **trails)))
        memset(*trails, 0, offsetof(Trails, words));
    Trails *all = *trails;
    if (!all || all->is_being_read)
        return;
    size_t words = (sizeof(Stored) + trail->count * sizeof(Landmark)) / 8 + depth;
    if (all->count == MOST_TRAILS || all->used_words + words > ROOM_WORDS)
        all->count = all->used_words = 0;
    all->index[all->count].tag = tag_of(context);
    all->index[all->count++].first_word = all->used_words;
    Stored *stored = (Stored *)&all->words[all->used_words];
    all->used_words += words;

    const uint64_t *registers = context->registers;
    *stored = (Stored){.pc = registers[arch_conventions.pc],
                       .sp = registers[arch_conventions.sp],
                       .link = link_of(context),
                       .frame_pointer = registers[arch_conventions.frame_pointer],
                       .code_generation = code_generation,
                       .landmark_count = trail->count,
                       .depth = depth,
                       .needs_frame_pointer = trail->needs_first_frame_pointer};
    Landmark *landmarks = (Landmark *)(stored + 1);
    memcpy(landmarks, trail->landmarks, trail->count * sizeof *landmarks);
    memcpy(landmarks + trail->count, addresses, depth * sizeof *addresses);
}

static bool begins_at(const Stored *stored, const Context *context)
{
    const uint64_t *registers = context->registers;
    return stored->pc == registers[arch_conventions.pc] &&
           stored->sp == registers[arch_conventions.sp] && stored->link == link_of(context) &&
           (!stored->needs_frame_pointer ||
            stored->frame_pointer == registers[arch_conventions.frame_pointer]) &&
           stored->code_generation == code_map_generation;
}

static uint32_t follow(const Stored *stored, uint64_t *addresses)
{
    const Landmark *each = (const Landmark *)(stored + 1), *end = each + stored->landmark_count;
    for (; each < end; each++) {
        uintptr_t place = stored->sp + each->offset;
        uint64_t found;
        if (each->site)
            found = digest_calls(site_numbered(each->site), place);
        else
            __builtin_memcpy(&found, (const void *)place, sizeof found);
        if (found != each->value)
            return 0;
    }
    for (uint32_t i = 0; i < stored->depth; i++)
        addresses[i] = ((const uint64_t *)end)[i];
    return stored->depth;
}

uint32_t trails_follow(Trails *trails, const Context *context,
                       uint64_t addresses[TRAIL_MOST_FRAMES])
{
    if (!trails)
        return 0;
    bool was_being_read = trails->is_being_read;
    trails->is_being_read = true;
    signal_fence();
    uint32_t depth = 0;
    uint16_t tag = tag_of(context);
    for (size_t i = trails->count; !depth && i-- > 0;) {
        const Stored *stored = (const Stored *)&trails->words[trails->index[i].first_word];
        if (trails->index[i].tag == tag && begins_at(stored, context))
            depth = follow(stored, addresses);
    }
    signal_fence();
    trails->is_being_read = was_being_read;
    return depth;
}
