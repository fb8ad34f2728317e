#include "analyzer/analysis.h"

#include "common/cli/command.h"

static bool survey(Analysis *analysis, const char *const *paths, ProfileSplit split,
                   IndexEffort effort, GError **error)
{
    const Request *request = analysis->request;
    g_clear_pointer(&analysis->recording, recording_free);
    Recording *recording = analysis->recording = recording_open(paths, effort, error);
    if (!recording)
        return false;
    recording->demangles = request->demangles;
    recording->symbolizer = symbolizer_new(request->symbol_folders, request->symbol_files, error);
    if (!recording->symbolizer)
        return false;
    analysis->profiles[split] = profile_survey(recording, analysis->selection, split, error);
    return analysis->profiles[split];
}

Analysis *analysis_open(const Request *request, const char *const *paths, ProfileSplit split,
                        GError **error)
{
    g_autoptr(Analysis) analysis = g_new0(Analysis, 1);
    analysis->request = request;
    analysis->selection = &request->selection;
    GError *problem = NULL;
    if (!survey(analysis, paths, split, INDEX_QUICK, &problem) &&
        g_error_matches(problem, PROFILE_ERROR, PROFILE_ERROR_MISGUESSED)) {
        g_clear_error(&problem);
        survey(analysis, paths, split, INDEX_THOROUGH, &problem);
    }
    if (problem) {
        g_propagate_error(error, problem);
        return NULL;
    }
    const Losses *losses = &analysis->recording->losses;
    if (losses->bad && !request->skips_bad_records) {
        command_fail(error, "%s (--skip-bad skips such records)", losses->first_bad);
        return NULL;
    }
    const Folder *first = ((const Run *)analysis->recording->runs->pdata[0])->folder;
    if (!analysis->recording->threads->len && !first->has_session) {
        command_fail(error, "the recording %s is empty", paths[0]);
        return NULL;
    }
    return g_steal_pointer(&analysis);
}

void analysis_free(Analysis *analysis)
{
    if (!analysis)
        return;
    for (size_t split = 0; split < PROFILE_SPLITS; split++)
        profile_free(analysis->profiles[split]);
    recording_free(analysis->recording);
    g_free(analysis);
}

bool analysis_require_calls(Analysis *analysis, GError **error)
{
    const Recording *recording = analysis->recording;
    if (analysis->request->source != SOURCE_CALLS)
        return true;
    analysis->lists_calls = recording->files->len || !recording->losses.unwritten;
    return analysis->lists_calls ||
           command_fail(error, "the recording has only histograms; this needs single calls, which "
                               "RECORD_FORMAT=text and binary keep");
}

Profile *analysis_profile(Analysis *analysis, ProfileSplit split, GError **error)
{
    if (!analysis->profiles[split])
        analysis->profiles[split] =
            profile_build(analysis->recording, analysis->selection, split, error);
    if (analysis->profiles[split])
        profile_sort(analysis->profiles[split], analysis->request->sort_keys);
    return analysis->profiles[split];
}

CallTree *analysis_tree(Analysis *analysis, double default_min_share, GError **error)
{
    TreeCuts cuts = analysis->request->cuts;
    if (!analysis->request->has_min_share)
        cuts.min_share = default_min_share;
    g_autoptr(CallTree) tree = call_tree_of_calls(analysis->recording, analysis->selection, error);
    return tree ? call_tree_cut(tree, analysis->recording, &cuts, error) : NULL;
}
