#include "common/cli/nearest.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { KEPT = 3, LONGEST_WANTED = 64, LONGEST_NAME = 256 };

typedef struct {
    char *name;
    unsigned errors;
} Candidate;

struct Nearest {
    uint64_t places[256]; // for each byte, a bit for each place where the wanted text has it
    size_t length;
    Candidate best[KEPT + 1]; // in order, with room for the one that drops out
    size_t count;
};

Nearest *nearest_new(const char *wanted)
{
    Nearest *nearest = g_new0(Nearest, 1);
    nearest->length = strnlen(wanted, LONGEST_WANTED);
    for (size_t i = 0; i < nearest->length; i++) {
        nearest->places[(unsigned char)g_ascii_tolower(wanted[i])] |= UINT64_C(1) << i;
        nearest->places[(unsigned char)g_ascii_toupper(wanted[i])] |= UINT64_C(1) << i;
    }
    return nearest;
}

void nearest_free(Nearest *nearest)
{
    for (size_t i = 0; i < nearest->count; i++)
        g_free(nearest->best[i].name);
    g_free(nearest);
}

// The least edit distance between the wanted text and any part of `name`. A swap of two
// neighbours counts as one edit. This is the bit-vector method of Myers and Hyyrö: a column of the
// distance table is held as the rows where it rises and those where it falls.
static unsigned count_errors(const Nearest *nearest, const char *name)
{
    if (nearest->length == 0)
        return 0;
    uint64_t last_row = UINT64_C(1) << (nearest->length - 1);
    uint64_t rises = UINT64_MAX, falls = 0, level = 0, previous = 0;
    unsigned errors = nearest->length, least = errors;
    for (size_t i = 0; name[i] && i < LONGEST_NAME; i++) {
        uint64_t equal = nearest->places[(unsigned char)name[i]];
        uint64_t swapped = ((~level & equal) << 1) & previous;
        level = swapped | (((equal & rises) + rises) ^ rises) | equal | falls;
        uint64_t grows = falls | ~(level | rises), shrinks = level & rises;
        errors += (grows & last_row) != 0;
        errors -= (shrinks & last_row) != 0;
        rises = (shrinks << 1) | ~(level | (grows << 1));
        falls = level & (grows << 1);
        least = MIN(least, errors);
        previous = equal;
    }
    return least;
}

static bool ranks_before(const char *name, unsigned errors, const Candidate *other)
{
    if (errors != other->errors)
        return errors < other->errors;
    size_t length = strlen(name), other_length = strlen(other->name);
    return length != other_length ? length < other_length : strcmp(name, other->name) < 0;
}

void nearest_offer(Nearest *nearest, const char *name)
{
    unsigned errors = count_errors(nearest, name);
    if (errors > nearest->length / 3)
        return;
    for (size_t i = 0; i < nearest->count; i++)
        if (strcmp(nearest->best[i].name, name) == 0)
            return;
    size_t place = nearest->count++;
    for (; place > 0 && ranks_before(name, errors, &nearest->best[place - 1]); place--)
        nearest->best[place] = nearest->best[place - 1];
    nearest->best[place] = (Candidate){g_strdup(name), errors};
    if (nearest->count > KEPT)
        g_free(nearest->best[--nearest->count].name);
}

char *nearest_hint(const Nearest *nearest)
{
    GString *hint = g_string_new(NULL);
    for (size_t i = 0; i < nearest->count; i++) {
        bool is_last = i + 1 == nearest->count;
        const char *lead = is_last ? " or " : ", ";
        g_string_append_printf(hint, "%s%s%s", i == 0 ? "; did you mean " : lead,
                               nearest->best[i].name, is_last ? "?" : "");
    }
    return g_string_free(hint, false);
}
