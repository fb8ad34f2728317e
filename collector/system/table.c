#include "collector/system/table.h"

#include <stdlib.h>

Table table_empty;

static void place(Table *table, size_t key_offset, void *entry)
{
    void **entries = table->entries;
    size_t index = table_hash(*(uintptr_t *)((char *)entry + key_offset));
    while (entries[index & table->mask])
        index++;
    table->count++;
    __atomic_store_n(&entries[index & table->mask], entry, __ATOMIC_RELEASE);
}

bool table_add(Table **table, size_t key_offset, void *entry)
{
    const Table *old = *table;
    if (2 * (old->count + 1) > old->mask + 1) {
        size_t capacity = 4 * (old->mask + 1);
        Table *grown = calloc(1, sizeof *grown + capacity * sizeof(void *));
        if (!grown)
            return false;
        grown->mask = capacity - 1;
        grown->older = *table;
        size_t position = 0;
        for (void *moved; (moved = table_next(old, &position));)
            place(grown, key_offset, moved);
        // The old table is kept, as another thread may still be reading it.
        __atomic_store_n(table, grown, __ATOMIC_RELEASE);
    }
    place(*table, key_offset, entry);
    return true;
}

void table_clear(Table **table)
{
    Table *next = __atomic_exchange_n(table, &table_empty, __ATOMIC_RELEASE);
    for (Table *old; (old = next) != &table_empty; free(old))
        next = old->older;
}

void *table_next(const Table *table, size_t *position)
{
    void *const *entries = table->entries;
    while (*position <= table->mask) {
        void *entry = entries[(*position)++];
        if (entry)
            return entry;
    }
    return NULL;
}
