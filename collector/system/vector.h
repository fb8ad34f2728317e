// A growing array. All zero is an empty one; free `items` when done.
#pragma once

#include <stdbool.h>
#include <stdlib.h>

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

// Both evaluate to false when out of memory.
#define vector_reserve(vector, more)                                                               \
    vector_grow((void **)&(vector)->items, &(vector)->capacity, (vector)->count + (more),          \
                sizeof(__typeof__(*(vector)->items)))
#define vector_add(vector, ...)                                                                    \
    (vector_reserve(vector, 1) && ((vector)->items[(vector)->count++] = (__VA_ARGS__), true))

static inline bool vector_grow(void **items, size_t *capacity, size_t needed, size_t item_size)
{
    if (*items && needed <= *capacity)
        return true;
    size_t grown = 2 * needed + 4;
    void *moved = realloc(*items, grown * item_size);
    if (!moved)
        return false;
    *items = moved;
    *capacity = grown;
    return true;
}
