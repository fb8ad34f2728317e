#include "common/base/signal_name.h"

#include <signal.h>

#include "common/base/ascii.h"
#include "common/base/quantity.h"

// Returns what follows the lower-case `prefix` in `text`, whatever its case there, or NULL.
static const char *after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (ascii_lower(*text) != *prefix)
            return NULL;
    return text;
}

bool signal_name_parse(const char *text, int *number)
{
    static const struct {
        const char *name;
        int number;
    } names[] = {{"usr1", SIGUSR1}, {"usr2", SIGUSR2},   {"hup", SIGHUP},   {"quit", SIGQUIT},
                 {"urg", SIGURG},   {"winch", SIGWINCH}, {"prof", SIGPROF}, {"pwr", SIGPWR}};
    *number = 0;
    text = after(text, "sig") ?: text;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (ascii_is_word(text, names[i].name))
            *number = names[i].number;
    uint64_t count;
    const char *offset = ascii_is_word(text, "rtmin") ? "0" : after(text, "rtmin+");
    if (quantity_parse_count(offset ?: text, &count) && count <= (uint64_t)SIGRTMAX)
        *number = (int)count + (offset ? SIGRTMIN : 0);
    return *number > 0 && *number <= SIGRTMAX && *number != SIGKILL && *number != SIGSTOP;
}
