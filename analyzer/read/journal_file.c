#include "analyzer/read/journal_file.h"

#include <string.h>

#include "analyzer/read/block_reader.h"

static const BlockFormat FORMAT = {"journal", JOURNAL_MAGIC, JOURNAL_VERSION, JOURNAL_ALIGNMENT,
                                   sizeof(JournalHeader)};

static const size_t LEAST_SIZES[] = {
    [JOURNAL_STACK] = sizeof(JournalStack),
    [JOURNAL_SAMPLE] = sizeof(JournalSample),
    [JOURNAL_ALLOCATION] = sizeof(JournalAllocation),
    [JOURNAL_BRANCHES] = sizeof(JournalBranches),
    [JOURNAL_EDGE] = sizeof(JournalEdge),
    [JOURNAL_FOLDED] = sizeof(JournalFolded),
};

typedef struct {
    BlockReader *blocks;
    JournalVisitor *visit;
    void *context;
} Reader;

static bool read_record(void *context, uint64_t offset, BlockStart block)
{
    const Reader *reader = context;
    size_t least = block.kind < G_N_ELEMENTS(LEAST_SIZES) ? LEAST_SIZES[block.kind] : 0;
    if (block.size < least || (least && block.size > BLOCK_READER_WINDOW))
        return block_reader_fail(reader->blocks, offset, "a record has an impossible size");
    if (block.size > reader->blocks->file.size - offset)
        return block_reader_fail(reader->blocks, offset, "the file ends inside a record");
    if (!least)
        return true;
    const JournalRecord *record = block_reader_look(reader->blocks, offset, block.size);
    if (!record)
        return false;
    // That may have read the file again, and so found something else than was checked.
    bool is_same = record->kind == block.kind && record->size == block.size;
    const char *flaw = is_same ? reader->visit(reader->context, record, offset) : NULL;
    return !flaw || block_reader_fail(reader->blocks, offset, flaw);
}

bool journal_file_read_header(const char *path, JournalHeader *header, GError **error)
{
    g_auto(BlockReader) blocks = {0};
    return block_reader_open(&blocks, &FORMAT, path, error) &&
           block_reader_read_header(&blocks, header);
}

bool journal_file_read_records(const char *path, uint64_t begin, uint64_t end,
                               JournalVisitor *visit, void *context, GError **error)
{
    g_auto(BlockReader) blocks = {0};
    if (!block_reader_open(&blocks, &FORMAT, path, error))
        return false;
    blocks.limit = MIN(end, blocks.limit);
    return block_reader_walk(&blocks, begin, read_record, &(Reader){&blocks, visit, context});
}

static int compare_paths(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

GPtrArray *journal_file_list(const char *folder, const char *prefix)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_prefix(name, prefix) &&
            g_ascii_string_to_unsigned(name + strlen(prefix), 10, 0, UINT32_MAX, NULL, NULL))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}
