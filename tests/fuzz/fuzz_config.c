// Any bytes as a configuration file: they are read, or refused with a line.
#include <stdlib.h>
#include <string.h>

#include "common/base/text_file.h"
#include "common/config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void query(const Config *config)
{
    for (const ConfigGroup *group = config->groups;
         config->group_count && group < config->groups + config->group_count; group++) {
        config_group_takes_module(group, "/lib/libfoo.so.1.2", "libfoo.so.1");
        for (size_t i = 0; i < group->function_count; i++) {
            const ConfigFunction *function = &group->functions[i];
            config_group_excludes(group, function->name);
            if (!*function->name || strpbrk(function->name, " \t\n"))
                abort(); // it would break a record's line
            if (function->prototype)
                free(config_types_text(config, &function->prototype, 1));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Problem problem;
    char *text = text_file_decode(data, size, "fuzz", &problem);
    // An include would make the fuzzer open files of its own choosing.
    if (text && !strcasestr(text, "include")) {
        Config *config = config_parse(text, "fuzz", NULL, &problem);
        if (config)
            query(config);
        else if (strncmp(problem.message, "fuzz:", strlen("fuzz:")) != 0)
            abort();
        config_free(config);
    }
    free(text);
    return 0;
}
