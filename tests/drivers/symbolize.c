// Drives the symbolizer for tests: symbolize PATH BUILD_ID SYMFS, with hex addresses on stdin and
// "-" for an argument that is left out. Prints a line of function|file|line frames for each.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/cli/command.h"
#include "common/symbols/symbolizer.h"

static char *given(char *argument)
{
    return strcmp(argument, "-") == 0 ? NULL : argument;
}

int main(int argc, char **argv)
{
    command_start("symbolize");
    if (argc != 4)
        return STATUS_USAGE;
    g_autoptr(Symbolizer) symbolizer = symbolizer_new((char *[]){given(argv[3]), NULL}, NULL, NULL);
    SymbolizerModule *module = symbolizer_module(symbolizer, argv[1], given(argv[2]));
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        const CodeLocation *at = symbolizer_locate(module, strtoull(line, NULL, 16));
        for (const SourceFrame *frame = at->frames; frame < at->frames + at->frame_count; frame++)
            printf("%s|%s|%u ", frame->function ? frame->function : "??",
                   frame->file ? frame->file : "??", frame->line);
        putchar('\n');
    }
    return command_finish(STATUS_SUCCESS);
}
