#include "launcher/command/keep_options.h"

#include <signal.h>

#include "common/base/quantity.h"
#include "common/base/signal_name.h"
#include "common/cli/command.h"

enum { SMALLEST_RING = 1 << 20, SMALLEST_BUFFER = 256 << 10, USUAL_BUFFER = 64 << 20 };

static struct {
    char **rules;
    char *ring, *buffer, *save_signal;
} typed;

void keep_options_add(GOptionContext *context)
{
    static const GOptionEntry entries[] = {
        {"keep", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.rules,
         "Write only what happens in these slow calls, and in a few typical ones; TIME may be a "
         "share such as 0.1%",
         "'NAME>TIME'"},
        {"ring", 0, 0, G_OPTION_ARG_FILENAME, &typed.ring,
         "Keep the folder within SIZE by dropping the oldest calls", "SIZE"},
        {"keep-buffer", 0, 0, G_OPTION_ARG_FILENAME, &typed.buffer,
         "With --keep, hold SIZE of the latest records in memory (default: 64M)", "SIZE"},
        {"save-signal", 0, 0, G_OPTION_ARG_FILENAME, &typed.save_signal,
         "With --keep, save the recent past when record gets SIGNAL (default: USR2)", "SIGNAL"},
        G_OPTION_ENTRY_NULL,
    };
    command_options_add(context, entries);
}

bool keep_rule_parse(const char *text, KeepRule *rule)
{
    // The name may have more of them, as `vector<int>::at` does.
    const char *sign = strrchr(text, '>');
    if (!sign)
        return false;
    g_autofree char *name = g_strstrip(g_strndup(text, sign - text));
    g_autofree char *limit = g_strstrip(g_strdup(sign + 1));
    *rule = (KeepRule){.threshold_ns = UINT64_MAX};
    if (g_str_has_suffix(limit, "%")) {
        char *end;
        rule->share = g_ascii_strtod(limit, &end) / 100;
        if (strcmp(end, "%") != 0 || !(rule->share > 0 && rule->share <= 1))
            return false;
    } else if (!quantity_parse_duration(limit, 0, &rule->threshold_ns)) {
        return false;
    }
    if (*name)
        rule->name = g_steal_pointer(&name);
    return rule->name;
}

static uint64_t parse_size(const char *option, const char *text, uint64_t least, uint64_t otherwise)
{
    uint64_t size = otherwise;
    if (text && (!quantity_parse_size(text, &size) || size < least))
        command_usage_error("--%s: '%s' is not a size of %juK or more, such as 2G", option, text,
                            (uintmax_t)least >> 10);
    return size;
}

static int parse_save_signal(const Settings *settings)
{
    int number = SIGUSR2;
    if (typed.save_signal && (!signal_name_parse(typed.save_signal, &number) || number == SIGCHLD))
        command_usage_error(
            "--save-signal: '%s' is not a signal that record can take, such as USR1",
            typed.save_signal);
    if (number == settings->signal)
        command_usage_error("--signal is the one that makes --keep save the recent past; choose "
                            "another with --save-signal");
    return number;
}

static void add_studied(KeepOptions *keep, const char *name)
{
    static const double SLOW_SHARE = 0.02;
    for (size_t i = 0; i < keep->rule_count; i++)
        if (g_str_equal(keep->rules[i].name, name))
            return;
    keep->rules = g_renew(KeepRule, keep->rules, keep->rule_count + 1);
    keep->rules[keep->rule_count++] = (KeepRule){g_strdup(name), UINT64_MAX, SLOW_SHARE, true};
}

KeepOptions keep_options_settle(const Settings *settings, const char *studied)
{
    KeepOptions keep = {.rule_count = typed.rules ? g_strv_length(typed.rules) : 0,
                        .ring_size = parse_size("ring", typed.ring, SMALLEST_RING, UNLIMITED),
                        .max_size = settings->max_size};
    keep.rules = g_new(KeepRule, keep.rule_count);
    for (size_t i = 0; i < keep.rule_count; i++)
        if (!keep_rule_parse(typed.rules[i], &keep.rules[i]))
            command_usage_error("--keep: '%s' is not like 'request>5ms' or 'request>0.1%%'; the "
                                "shell needs the quotes",
                                typed.rules[i]);
    if (studied && settings->format != RECORD_FORMAT_STATS)
        add_studied(&keep, studied);
    // Saving the whole buffer must not push all else out of the ring.
    keep.buffer_size = parse_size("keep-buffer", typed.buffer, SMALLEST_BUFFER,
                                  MIN(keep.ring_size / 4, USUAL_BUFFER));
    if (keep.rule_count)
        keep.save_signal = parse_save_signal(settings);
    else if (typed.buffer || typed.save_signal)
        command_usage_error("--keep-buffer and --save-signal need --keep");
    if (typed.ring && settings->max_size != UNLIMITED)
        command_usage_error("--ring drops the oldest calls and --max-size the newest; choose one");
    if (keep_options_are_on(&keep) && settings->format == RECORD_FORMAT_STATS)
        command_usage_error("--keep and --ring need single calls, which the format stats lacks");
    return keep;
}
