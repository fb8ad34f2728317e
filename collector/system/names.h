// A map from strings to pointers. It borrows its keys. All zero is an empty one.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    uint64_t hash;
    void *value;
} NameEntry;

typedef struct {
    NameEntry *entries;
    size_t capacity;
    size_t count;
} NameMap;

uint64_t name_hash(const char *name);

// NULL if the name is not there.
void *name_map_get(const NameMap *map, const char *name);
// Returns where the name's value is, which is NULL for a new name; or NULL when out of memory.
void **name_map_place(NameMap *map, const char *name);
void name_map_clear(NameMap *map);
