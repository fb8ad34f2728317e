// Reads a journal (common/format/journal.h), which may still be growing.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/format/journal.h"

typedef struct {
    // Returns whether the records are wanted.
    bool (*header)(void *context, const JournalHeader *header);
    // Gets the kinds that it knows, each at least as large as its struct. Returns why the record
    // makes no sense, or NULL.
    const char *(*record)(void *context, const JournalRecord *record);
} JournalVisitor;

// A file whose process died before it wrote the header counts as empty.
bool journal_file_read(const char *path, const JournalVisitor *visitor, void *context,
                       GError **error);

// The paths of the folder's journals with this prefix, in the order of their numbers.
GPtrArray *journal_file_list(const char *folder, const char *prefix);
