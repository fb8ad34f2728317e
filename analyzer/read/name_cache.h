// Remembers what a FunctionNamer said. There is one look-up for every call, so this is a table of
// its own, inlined, that takes symbols where they lie.
#pragma once

#include "analyzer/read/decoder.h"

typedef struct {
    uint64_t hash; // for a symbol of up to 8 bytes, it tells it from all others of its length
    uint32_t length;
    uint32_t function;
    char *symbol; // NULL in a free slot
} NameSlot;

typedef struct {
    FunctionNamer namer;
    void *context;
    NameSlot *slots;
    unsigned slot_bits;
    size_t used;
    uint32_t *by_id; // 1 + the function, or 0
    size_t id_count;
} NameCache;

void name_cache_init(NameCache *cache, FunctionNamer namer, void *context);
void name_cache_clear(NameCache *cache);
uint32_t name_cache_add_symbol(NameCache *cache, Span symbol, uint64_t hash);
uint32_t name_cache_add_id(NameCache *cache, uint32_t id, Span symbol);

static inline uint64_t name_cache_load_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

// `symbol` is not empty, and the 8 bytes before it are readable.
static inline uint32_t name_cache_find_symbol(NameCache *cache, Span symbol)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = name_cache_load_word(symbol.start + symbol.length - 8);
    hash = (hash >> (symbol.length < 8 ? 64 - 8 * symbol.length : 0)) * odd;
    for (size_t at = 0; at + 8 < symbol.length; at += 8)
        hash = (hash ^ hash >> 32 ^ name_cache_load_word(symbol.start + at)) * odd;

    size_t mask = ((size_t)1 << cache->slot_bits) - 1;
    for (size_t i = hash >> (64 - cache->slot_bits);; i = (i + 1) & mask) {
        const NameSlot *slot = &cache->slots[i];
        if (slot->hash == hash && slot->length == symbol.length) {
            // With the last word in the hash, the words before it settle the matter.
            uint64_t difference = 0;
            for (size_t at = 0; at + 8 < symbol.length; at += 8)
                difference |= name_cache_load_word(symbol.start + at) ^
                              name_cache_load_word(slot->symbol + at);
            if (!difference)
                return slot->function;
        }
        if (!slot->symbol)
            return name_cache_add_symbol(cache, symbol, hash);
    }
}

static inline uint32_t name_cache_find_id(NameCache *cache, uint32_t id, Span symbol)
{
    if (id < cache->id_count && cache->by_id[id])
        return cache->by_id[id] - 1;
    return name_cache_add_id(cache, id, symbol);
}
