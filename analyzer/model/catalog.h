// Gives the ids and symbols in one process's records their functions.
#pragma once

#include "analyzer/model/recording.h"

// Adds the catalog's modules and functions to the recording. `hooks`, from catalog_hooks_new,
// gathers the hooks of all catalogs.
Catalog *catalog_load(Recording *recording, GHashTable *hooks, const char *folder, uint32_t number,
                      GError **error);
void catalog_free(Catalog *catalog);

GHashTable *catalog_hooks_new(void);
// Puts the recording's hooks in order, and drops those that are missing only in some processes.
void catalog_settle_hooks(Recording *recording);

// Marks the function as used. One that the catalog, which may be NULL, does not know is added
// without a module. Safe to call from several threads.
const Function *catalog_find_function(Recording *recording, const Catalog *catalog, uint32_t id,
                                      Span symbol);

// Reads the blocks of any thread, and gives calls the index of their function.
typedef struct {
    Recording *recording;
    const Catalog *catalog;
    Decoder *decoder;
} BlockReader;

void block_reader_init(BlockReader *reader, Recording *recording);
void block_reader_clear(BlockReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BlockReader, block_reader_clear)
const Batch *block_reader_read(BlockReader *reader, const Thread *thread, size_t block,
                               GError **error);
