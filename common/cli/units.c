#include "common/cli/units.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>

typedef struct {
    const char *name;
    double size; // in the smallest unit
} Unit;

// Uses the first unit in which the value rounds to fewer than four digits.
static char *format_scaled(double value, const Unit *units, size_t count)
{
    const Unit *unit = units;
    while (unit + 1 < units + count && fabs(value) / unit->size >= 999.5)
        unit++;
    double magnitude = fabs(value) / unit->size;
    int decimals = (magnitude < 9.995) + (magnitude < 99.95);
    return g_strdup_printf("%.*f %s", unit == units ? 0 : decimals, value / unit->size, unit->name);
}

char *units_duration(double ns)
{
    static const Unit units[] = {{"ns", 1},  {"us", 1e3},   {"ms", 1e6},
                                 {"s", 1e9}, {"min", 60e9}, {"h", 3600e9}};
    return format_scaled(ns, units, G_N_ELEMENTS(units));
}

char *units_size(double bytes)
{
    static const Unit units[] = {
        {"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};
    return format_scaled(bytes, units, G_N_ELEMENTS(units));
}

char *units_count(uint64_t count)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRIu64, count);
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(text, false);
}

const char *units_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
