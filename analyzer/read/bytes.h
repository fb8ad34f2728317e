// Reads parts of files that may be growing or shrinking. Nothing is mapped, so nothing can raise
// SIGBUS.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *path;
    int descriptor;
    uint64_t size; // when it was opened
} ByteFile;

// Only regular files are taken. `path` must outlive the file.
bool byte_file_open(ByteFile *file, const char *path, GError **error);
void byte_file_close(ByteFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ByteFile, byte_file_close)

// What lies beyond the end of the file reads as `padding`.
bool byte_file_read(const ByteFile *file, uint64_t offset, void *bytes, size_t length, char padding,
                    GError **error);
// Finds the end of the last byte that is neither `padding` nor NUL.
bool byte_file_find_end(const ByteFile *file, char padding, uint64_t *end, GError **error);
