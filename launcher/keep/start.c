#include "launcher/keep/start.h"

#include "common/cli/command.h"
#include "launcher/keep/keeper.h"

static Sink *make_keeper(const LaunchOptions *options)
{
    return keeper_new(options->folder, &options->keep);
}

bool keep_start_drain(DrainRequest request, Drain **drain)
{
    bool keeps = keep_options_are_on(&request.options->keep);
    request.make_sink = keeps ? make_keeper : NULL;
    g_autoptr(GError) error = NULL;
    *drain = drain_start(&request, &error);
    if (keeps && !*drain)
        command_message("--keep and --ring need memory that is shared with the program: %s",
                        error ? error->message : "RECORD_POOL=off forbids it");
    else if (error && request.options->settings.verbose)
        command_message("%s; the program's threads write their own files, with longer pauses",
                        error->message);
    return *drain || !keeps;
}
