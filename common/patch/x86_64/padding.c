#include "common/patch/x86_64/padding.h"

#include "common/patch/x86_64/sweep.h"

enum { FUNCTION_ALIGNMENT = 16, MAX_PADDING = 64, LONGEST_GAP = 1024 };

uint64_t x86_padding_end(const PatchPlanner *planner, uint64_t end)
{
    uint64_t next = elf_frames_next_start(planner->frames, end - 1), at = end;
    X86Instruction instruction;
    while (at < next && at - end < MAX_PADDING && x86_decode_at(planner->image, at, &instruction) &&
           instruction.kind == X86_FILLER)
        at += instruction.size;
    if (at == next)
        return at;
    // What follows has no frame, and might itself begin with a nop.
    uint64_t aligned = (end + FUNCTION_ALIGNMENT - 1) & -(uint64_t)FUNCTION_ALIGNMENT;
    if (at > next)
        return end;
    return at < aligned ? at : aligned;
}

// Hand-written code may run on through its padding into the next function.
static bool ends_flow(const PatchPlanner *planner, uint64_t start, uint64_t end)
{
    X86Instruction last;
    uint64_t address = x86_sweep_to(planner->image, start, end - 1, &last);
    return address && address + last.size == end && x86_ends_flow(&last);
}

// Tries the padding behind the code from `start` to `end`.
static uint64_t claim_behind(const PatchPlanner *planner, uint64_t start, uint64_t end,
                             uint64_t origin, PatchDraft *draft)
{
    // A short function needs the first of its padding for its own patch.
    size_t available;
    const uint8_t *bytes = elf_image_bytes_from(planner->image, start, &available);
    uint64_t low = start + X86_JUMP_SIZE + (x86_is_endbr(bytes, available) ? X86_ENDBR_SIZE : 0);
    low = low > end ? low : end;
    if ((int64_t)(low - origin) < INT8_MIN)
        low = origin + INT8_MIN;
    uint64_t high = x86_padding_end(planner, end);
    if (high % 4 != 0) // not alignment, then
        return 0;
    if (high > origin + INT8_MAX + X86_JUMP_SIZE)
        high = origin + INT8_MAX + X86_JUMP_SIZE;
    if (low + X86_JUMP_SIZE > high || !ends_flow(planner, start, end))
        return 0;
    for (; low + X86_JUMP_SIZE <= high; high--)
        if (patch_draft_claim(draft, &planner->claims, high - X86_JUMP_SIZE, high))
            return high - X86_JUMP_SIZE;
    return 0;
}

static bool is_referred_to(const PatchPlanner *planner, uint64_t start, uint64_t end)
{
    size_t count;
    return patch_survey_find(&planner->survey, start, end, &count);
}

// Tries the code that has no frames, such as that of the start files, from `start` to the next
// frame. With no bounds to go by, it takes only the filler between an end of flow and a 16-byte
// boundary, and only if all of that code decodes.
static uint64_t claim_between_frames(const PatchPlanner *planner, uint64_t start, uint64_t origin,
                                     PatchDraft *draft)
{
    uint64_t end = elf_frames_next_start(planner->frames, start - 1);
    X86Instruction instruction;
    uint64_t last = end - start <= LONGEST_GAP && end > start
                        ? x86_sweep_to(planner->image, start, end - 1, &instruction)
                        : 0;
    if (!last || last + instruction.size != end)
        return 0;
    uint64_t filler_start = 0; // 0 unless all since an end of flow was filler
    for (uint64_t at = start; at < end && x86_decode_at(planner->image, at, &instruction);) {
        at += instruction.size;
        if (instruction.kind != X86_FILLER)
            filler_start = x86_ends_flow(&instruction) ? at : 0;
        if (at % FUNCTION_ALIGNMENT)
            continue;
        uint64_t hop = at - X86_JUMP_SIZE;
        if (filler_start && filler_start <= hop && x86_is_in_short_reach((int64_t)(hop - origin)) &&
            !is_referred_to(planner, filler_start, at) &&
            patch_draft_claim(draft, &planner->claims, hop, at))
            return hop;
        filler_start = 0;
    }
    return 0;
}

uint64_t x86_padding_claim_hop(const PatchPlanner *planner, const PatchFunction *function,
                               uint64_t origin, PatchDraft *draft)
{
    const Elf64_Phdr *segment = elf_image_code_segment(planner->image, function->start);
    uint64_t address = origin > -INT8_MIN ? origin + INT8_MIN : 0;
    for (; address < origin + INT8_MAX; address = elf_frames_next_start(planner->frames, address)) {
        ElfFrame frame;
        if (!elf_frames_preceding(planner->frames, address, &frame) || frame.start == frame.end ||
            elf_image_code_segment(planner->image, frame.start) != segment)
            continue;
        uint64_t hop = claim_behind(planner, frame.start, frame.end, origin, draft);
        // This might take what another function needs for its own patch, so it waits for them all.
        if (!hop && planner->survey.margin)
            hop = claim_between_frames(planner, frame.end, origin, draft);
        if (hop)
            return hop;
    }
    return function->has_frame
               ? 0
               : claim_behind(planner, function->start, function->end, origin, draft);
}
