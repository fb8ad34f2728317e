#include "analyzer/notes.h"

#include "analyzer/model/condition.h"
#include "common/cli/units.h"

// Adds "3 calls" and the rest of the sentence, unless there are none.
G_GNUC_PRINTF(4, 5)
static void add_counted(GPtrArray *notes, uint64_t count, const char *noun, const char *format, ...)
{
    if (!count)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *number = units_count(count);
    g_ptr_array_add(notes, g_strdup_printf("%s %s%s %s", number, noun, units_plural(count), rest));
}

GPtrArray *notes_on_losses(const Analysis *analysis)
{
    const Losses *losses = &analysis->recording->losses;
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    add_counted(notes, losses->torn, "torn record", "skipped: %s", losses->first_torn);
    add_counted(notes, losses->bad, "bad record", "skipped: %s", losses->first_bad);
    return notes;
}

GPtrArray *notes_on_overhead(G_GNUC_UNUSED const Analysis *analysis,
                             G_GNUC_UNUSED const Profile *profile)
{
    return g_ptr_array_new_with_free_func(g_free);
}
