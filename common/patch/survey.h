// What, in a whole module, refers to the first bytes of a batch's functions.
//
// Decoding all the code would take seconds. Instead a back end searches the bytes for anything that
// looks like a branch to a watched address, and checks the few that turn out to matter.
#pragma once

#include "common/patch/plan.h"

// The watched addresses are the PATCH_WATCHED_SIZE - 1 that follow each entry.
enum { PATCH_WATCHED_SIZE = 20 };

typedef struct {
    uint64_t target;
    uint64_t source; // the opcode of what may be an instruction; 0 for a symbol or a pointer
} PatchReference;

typedef struct {
    const ElfImage *image;
    const PatchPlan *plans;
    size_t plan_count;
    uint8_t *filter; // a bit for each watched address, modulo its size
    uint64_t filter_mask;
    uint64_t lowest;
    uint64_t span;

    PatchReference *references; // sorted by target, once the survey is done
    size_t count;
    size_t capacity;
    bool is_out_of_memory;
} PatchSurvey;

// Returns false when out of memory. Either way, end with patch_survey_clear.
bool patch_survey_run(PatchSurvey *survey, const PatchBackend *backend, const ElfImage *image,
                      const PatchPlan *plans, size_t count);
void patch_survey_clear(PatchSurvey *survey);

// True for every watched address, and for few others.
static inline bool patch_survey_may_watch(const PatchSurvey *survey, uint64_t address)
{
    uint64_t bit = address & survey->filter_mask;
    return (survey->filter[bit / 8] >> (bit % 8)) & (address - survey->lowest < survey->span);
}

// Keeps the reference if its target is an entry or a watched address.
void patch_survey_note(PatchSurvey *survey, uint64_t target, uint64_t source);
// The references to addresses from `start` to before `end`.
const PatchReference *patch_survey_find(const PatchSurvey *survey, uint64_t start, uint64_t end,
                                        size_t *count);
