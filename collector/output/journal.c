#include "collector/output/journal.h"

#include <errno.h>
#include <unistd.h>

#include "collector/output/block_file.h"
#include "collector/output/folder.h"
#include "collector/output/lanes.h"
#include "collector/output/ledger.h"
#include "collector/output/listed_addresses.h"
#include "collector/output/session.h"
#include "collector/runtime/clock.h"
#include "collector/system/pages.h"
#include "collector/system/syscall.h"
#include "common/format/files.h"

typedef struct {
    BlockFile file; // comes first
    uint64_t interval;
    uint64_t lost;
    uint64_t inherited_size;
    bool is_open, is_in_ring;
    void *index;
    size_t index_size;
} Journal;

static void write_header(BlockFile *file, void *bytes)
{
    const Journal *journal = (const Journal *)file;
    JournalHeader *header = bytes;
    *header = (JournalHeader){
        .ledger = ledger_number(), .interval = journal->interval, .lost = journal->lost};
    listed_addresses_find_vdso(&header->vdso_start, &header->vdso_end);
}

#define JOURNAL_TYPE(...)                                                                          \
    {                                                                                              \
        __VA_ARGS__, .magic = JOURNAL_MAGIC, .version = JOURNAL_VERSION,                           \
                     .purpose = SPEND_ON_RECORDS, .largest_extent = 256 << 10,                     \
                     .largest_file = UINT64_MAX, .head_size = sizeof(JournalHeader),               \
                     .write_head = write_header                                                    \
    }

static const BlockFileType types[] = {
    [JOURNAL_OF_SAMPLES] = JOURNAL_TYPE(FILE_SAMPLES_PREFIX, .mirror = MIRROR_OF_SAMPLES),
    [JOURNAL_OF_BRANCHES] = JOURNAL_TYPE(FILE_BRANCHES_PREFIX, .mirror = MIRROR_OF_BRANCHES),
    [JOURNAL_OF_HEAP] =
        JOURNAL_TYPE(FILE_HEAP_PREFIX, .mirror = MIRROR_OF_HEAP, .stays_mapped = true),
    [JOURNAL_OF_EDGES] =
        JOURNAL_TYPE(FILE_BRANCHES_PREFIX, .mirror = MIRROR_OF_BRANCHES, .stays_mapped = true),
};

enum { JOURNAL_COUNT = sizeof types / sizeof *types };

_Static_assert((int)JOURNAL_COUNT <= LEDGER_JOURNALS, "a ledger keeps their numbers");

// To go on with a journal, a process has to walk all of it.
enum { LARGEST_RESUMED = 256 << 10 };
enum { LARGEST_IN_RING = 16 << 20, FILES_IN_BUDGET = 64 }; // of branch samples

static Journal journals[JOURNAL_COUNT];

void journal_open(JournalId id, uint64_t interval)
{
    journals[id] = (Journal){.file.type = &types[id],
                             .is_open = true,
                             .is_in_ring = lanes_have_ring(),
                             .interval = interval};
}

static JournalHeader *header_of(const Journal *journal)
{
    return block_file_at(&journal->file, 0);
}

// Goes on with the journal of the ledger's last process, or else begins one for the next.
static void share_with_ledger(JournalId id, uint32_t *number)
{
    Journal *journal = &journals[id];
    BlockFile *file = &journal->file;
    bool is_bounded = journal->is_in_ring || id == JOURNAL_OF_EDGES;
    if (*number && block_file_resume(file, *number, is_bounded ? UINT64_MAX : LARGEST_RESUMED)) {
        header_of(journal)->lost = journal->lost += header_of(journal)->lost;
        journal->inherited_size = file->size - file->room;
    } else {
        block_file_make_room(file, 0);
        *number = file->number;
    }
}

// The header names the ledger, and a process that has traced nothing has none yet.
static bool prepare_to_write(JournalId id)
{
    if (!journals[id].is_open || !ledger_create())
        return false;
    if (!journals[id].file.number && ledger_journal_number(id))
        share_with_ledger(id, ledger_journal_number(id));
    return true;
}

JournalRecord *journal_next_inherited(JournalId id, uint64_t *position)
{
    if (!*position && prepare_to_write(id))
        *position = sizeof(JournalHeader);
    if (!*position || *position >= journals[id].inherited_size)
        return NULL;
    JournalRecord *record = block_file_at(&journals[id].file, *position);
    *position += record->size;
    return record;
}

bool journal_is_in_ring(JournalId id)
{
    return journals[id].is_in_ring;
}

static bool has_less_room_than(unsigned part)
{
    return disk_budget_room(&session->writers, SPEND_ON_RECORDS) < session->writers.budget / part;
}

bool journal_must_stay_small(JournalId id)
{
    return ledger_journal_number(id) || has_less_room_than(2);
}

bool journal_is_nearly_full(void)
{
    return has_less_room_than(4);
}

void journal_note_dropped(JournalId id, uint64_t time_ns)
{
    JournalHeader *header = header_of(&journals[id]);
    if (header && header->dropped_ns < time_ns)
        header->dropped_ns = time_ns;
}

static void remove_file(const char *prefix, uint32_t number)
{
    int descriptor = folder_open_numbered(prefix, number, 0);
    if (descriptor < 0)
        return;
    long size = sys_call(SYS_lseek, descriptor, 0, SEEK_END);
    sys_call(SYS_close, descriptor);
    folder_remove_numbered(prefix, number);
    session_forget_file(COUNTED_JOURNALS, size);
}

static bool is_due_for_next_file(JournalId id)
{
    uint64_t size = journals[id].file.size;
    return id == JOURNAL_OF_BRANCHES && journals[id].is_in_ring && size &&
           (size >= session->writers.budget / FILES_IN_BUDGET ||
            size >= (journal_must_stay_small(id) ? LARGEST_RESUMED : LARGEST_IN_RING));
}

// The full file stays, and the one before it goes.
static void begin_next_file(JournalId id)
{
    Journal *journal = &journals[id];
    BlockFile full = journal->file;
    JournalHeader *header = header_of(journal);
    uint64_t lost = journal->lost;
    journal->file = (BlockFile){.type = full.type};
    journal->lost = 0;
    if (!block_file_make_room(&journal->file, 0)) {
        journal->file = full;
        journal->lost = lost;
        return;
    }
    if (ledger_journal_number(id))
        *ledger_journal_number(id) = journal->file.number;
    header_of(journal)->earlier = full.number;
    if (header->earlier) {
        journal_note_dropped(id, ((const JournalRecord *)(header + 1))->time_ns);
        remove_file(full.type->prefix, header->earlier);
    }
    block_file_close(&full);
}

void *journal_add(JournalId id, size_t size)
{
    Journal *journal = &journals[id];
    if (!prepare_to_write(id))
        return NULL;
    if (size > journal->file.room && !journal->file.retry_ns && is_due_for_next_file(id))
        begin_next_file(id);
    JournalRecord *record = block_file_add(&journal->file, size, NULL);
    if (record)
        record->time_ns = clock_read();
    return record;
}

void *journal_index(JournalId id, size_t size)
{
    Journal *journal = &journals[id];
    if (journal->is_open && !journal->index) {
        journal->index_size = size;
        __atomic_store_n(&journal->index, pages_allocate(size), __ATOMIC_RELEASE);
    }
    return journal->index;
}

void journal_count_lost(JournalId id, uint64_t count)
{
    Journal *journal = &journals[id];
    journal->lost += count;
    JournalHeader *header = header_of(journal);
    if (header)
        header->lost = journal->lost;
}

int journal_read(JournalId id, JournalVisitor *visit, void *context, uint64_t *lost)
{
    const Journal *journal = &journals[id];
    if (!journal->is_open)
        return -ESRCH;
    if (ledger_is_inherited())
        return -ENOTSUP;
    *lost = journal->lost;
    return block_file_read(&journal->file, visit, context);
}

static void create_all(void)
{
    // A descendant makes none until it needs it.
    if (!session_is_ours())
        return;
    for (JournalId id = 0; id < (int)JOURNAL_COUNT; id++)
        if (prepare_to_write(id))
            block_file_make_room(&journals[id].file, 0);
}

const Component empty_journals_component = {.start = create_all};

static void share_all(void)
{
    for (JournalId id = 0; id < (int)JOURNAL_COUNT; id++)
        if (journals[id].file.number)
            folder_share_numbered(types[id].prefix, journals[id].file.number);
}

static void let_go(bool stays_open)
{
    for (Journal *journal = journals; journal < journals + JOURNAL_COUNT; journal++) {
        if (!journal->is_open)
            continue;
        block_file_abandon(&journal->file);
        void *index = __atomic_exchange_n(&journal->index, NULL, __ATOMIC_ACQ_REL);
        if (index)
            pages_free(index, journal->index_size);
        journal->lost = journal->inherited_size = 0;
        journal->is_open = stays_open;
    }
}

static void reopen_all(void)
{
    let_go(true);
}

static void close_all(void)
{
    let_go(false);
}

const Component journals_component = {
    .share = share_all, .stop = close_all, .after_fork = reopen_all};
