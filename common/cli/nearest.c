#include "common/cli/nearest.h"

#include <stdbool.h>
#include <string.h>

enum { KEPT = 3, LONGEST_WANTED = 64, LONGEST_NAME = 256 };

typedef struct {
    char *name;
    unsigned errors;
} Candidate;

struct Nearest {
    char wanted[LONGEST_WANTED];
    size_t length;
    Candidate best[KEPT + 1]; // in order, with room for the one that drops out
    size_t count;
};

Nearest *nearest_new(const char *wanted)
{
    Nearest *nearest = g_new0(Nearest, 1);
    nearest->length = strnlen(wanted, LONGEST_WANTED);
    for (size_t i = 0; i < nearest->length; i++)
        nearest->wanted[i] = g_ascii_tolower(wanted[i]);
    return nearest;
}

void nearest_free(Nearest *nearest)
{
    for (size_t i = 0; i < nearest->count; i++)
        g_free(nearest->best[i].name);
    g_free(nearest);
}

// The least edit distance between the wanted text and any part of `name`. A swap of two
// neighbours counts as one edit.
static unsigned count_errors(const Nearest *nearest, const char *name)
{
    const char *wanted = nearest->wanted;
    unsigned rows[3][LONGEST_WANTED + 1] = {0};
    for (size_t i = 0; i <= nearest->length; i++)
        rows[0][i] = i;
    unsigned least = nearest->length;
    char previous = '\0';
    for (size_t j = 0; name[j] && j < LONGEST_NAME; j++) {
        const unsigned *older = rows[(j + 2) % 3], *old = rows[j % 3];
        unsigned *row = rows[(j + 1) % 3];
        char c = g_ascii_tolower(name[j]);
        for (size_t i = 1; i <= nearest->length; i++) {
            row[i] = MIN(MIN(old[i], row[i - 1]) + 1, old[i - 1] + (wanted[i - 1] != c));
            if (i > 1 && wanted[i - 1] == previous && wanted[i - 2] == c)
                row[i] = MIN(row[i], older[i - 2] + 1);
        }
        least = MIN(least, row[nearest->length]);
        previous = c;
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
