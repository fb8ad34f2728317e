#include "analyzer/exports/requirements.h"

#include <unistd.h>

#include "common/cli/command.h"
#include "common/cli/units.h"

enum { MOST_VIEWABLE_CALLS = 5000000 };

bool require_no_terminal(FILE *stream, GError **error)
{
    return !isatty(fileno(stream)) ||
           command_fail(error, "this export is binary; redirect it, or name a folder with -o");
}

bool require_timeline(Analysis *analysis, GError **error)
{
    const Profile *profile = analysis_profile(analysis, PROFILE_MERGED, error);
    if (!profile)
        return false;
    uint64_t calls = 0;
    for (size_t i = 0; i < profile->rows->len; i++)
        calls += ((const ProfileRow *)profile->rows->pdata[i])->durations.count;
    calls -= MIN(calls, analysis->recording->losses.unwritten);
    g_autofree char *count = units_count(calls);
    if (calls > MOST_VIEWABLE_CALLS)
        command_message("%s calls may be more than the viewer can open; --from, --to, --tid and "
                        "--function choose fewer",
                        count);
    return analysis_require_calls(analysis, error);
}
