// Names many addresses at once, by the symbol tables of the modules that are loaded now. Must be
// isolated, and hold the loader's lock.
#pragma once

#include <stdbool.h>

#include "collector/system/vector.h"
#include "include/record.h"

typedef struct {
    uint64_t address; // as listed (output/listed_addresses.h)
    uint64_t shift;   // from the real one
    size_t function;  // offsets in the text; 0 for none
    size_t module;
    bool is_exported;
    bool is_old_version;
} FrameName;

// All zero is an empty one.
typedef struct {
    VECTOR(FrameName) frames;
    VECTOR(char) text;
} FrameNames;

// These two return false when out of memory.
bool frame_names_ask(FrameNames *names, uint64_t address);
bool frame_names_find(FrameNames *names);
// `address` was asked for. The result points into `text`, a copy of the names' own.
RecordFrame frame_names_describe(const FrameNames *names, uint64_t address, const char *text);
void frame_names_clear(FrameNames *names);
