#include "common/base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 512, LATER_BLOCK_BYTES = 32 << 10, ALIGNMENT = 16 };

struct ArenaBlock {
    ArenaBlock *next;
    _Alignas(ALIGNMENT) char bytes[];
};

void *arena_allocate(Arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    if (size > arena->unused || !arena->blocks) {
        size_t capacity = arena->blocks ? 2 * arena->capacity : FIRST_BLOCK_BYTES;
        capacity = capacity < LATER_BLOCK_BYTES ? capacity : LATER_BLOCK_BYTES;
        capacity = capacity > size ? capacity : size;
        ArenaBlock *block = calloc(1, sizeof *block + capacity);
        if (!block)
            return NULL;
        block->next = arena->blocks;
        *arena = (Arena){block, capacity, capacity};
    }
    arena->unused -= size;
    return arena->blocks->bytes + arena->unused;
}

char *arena_copy_text(Arena *arena, const char *text, size_t length)
{
    char *copy = arena_allocate(arena, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void *arena_grow_array(Arena *arena, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1)) // the capacity is the next power of two
        return items;
    void *grown = arena_allocate(arena, (count ? 2 * count : 1) * item_size);
    return grown && count ? memcpy(grown, items, count * item_size) : grown;
}

void arena_free(Arena *arena)
{
    for (ArenaBlock *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (Arena){0};
}
