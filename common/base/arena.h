// Memory for many small objects that are all freed together. A zeroed Arena is empty.
#pragma once

#include <stddef.h>

typedef struct ArenaBlock ArenaBlock;

typedef struct {
    ArenaBlock *blocks;
    size_t capacity; // of the newest block
    size_t unused;
} Arena;

// Zeroed, and aligned to 16. Each returns NULL when out of memory.
void *arena_allocate(Arena *arena, size_t size);
char *arena_copy_text(Arena *arena, const char *text, size_t length);
// Returns the array `items`, or a longer copy, with room for one more than its `count` items. The
// array must have grown by this function alone.
void *arena_grow_array(Arena *arena, void *items, size_t count, size_t item_size);
void arena_free(Arena *arena);
