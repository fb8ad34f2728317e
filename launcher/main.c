// record: chooses functions, traces a program and prints the report (docs/record.md).
#include "common/cli/command.h"
#include "launcher/options.h"
#include "launcher/run.h"

int main(int argc, char **argv)
{
    command_start("record");
    return run_traced(launch_options_parse(argc, argv));
}
