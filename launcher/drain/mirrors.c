#include "launcher/drain/mirrors.h"

#include <errno.h>
#include <glib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/format/files.h"
#include "common/format/ledger.h"
#include "launcher/drain/configurations.h"

enum {
    SHORTEST_PAUSE_US = 20000,
    // The pause after copying is this many times the CPU time that it took.
    PAUSE_FACTOR = 400,
    LONGEST_PAUSE_US = G_USEC_PER_SEC,
    // A ledger's next process can take its mirrors over meanwhile.
    LINGERING_US = 100000,
    // For a thread that was in the collector when the clock expired.
    LAST_STORES_US = 1000,
    COMPARED_BYTES = 64 << 10,
};

// What we know of the mirror with the same index.
typedef struct {
    uint64_t ended_holder; // the one that was seen to have ended
    int64_t ended_us;
    bool has_start_in_file;
    uint32_t hook_list; // of a ledger's first mirror
    HookNames *names;
} Known;

struct MirrorWriter {
    Mirrors *mirrors;
    uint32_t pid_namespace;
    Output *output;
    HookLists *hook_lists;
    GHashTable *configurations;
    bool is_over, is_in_use;
    int64_t due_us;
    uint32_t copies_asked;
    Known known[MIRROR_UNITS];
    char buffer[COMPARED_BYTES];
};

MirrorWriter *mirror_writer_new(Pool *pool, Output *output, HookLists *hook_lists)
{
    MirrorWriter *writer = g_new0(MirrorWriter, 1);
    writer->mirrors = &pool->mirrors;
    writer->pid_namespace = pool->pid_namespace;
    writer->output = output;
    writer->hook_lists = hook_lists;
    writer->configurations = configurations_read(output_path(output));
    return writer;
}

// Writes only what differs, so that the kernel has nothing to write back for an idle process.
static bool update(MirrorWriter *writer, int descriptor, const char *bytes, size_t size,
                   uint64_t offset)
{
    for (size_t done = 0, count; done < size; done += count) {
        count = MIN(size - done, COMPARED_BYTES);
        ssize_t found = pread(descriptor, writer->buffer, count, (off_t)(offset + done));
        size_t from = count, to = 0;
        for (size_t at = 0; at < count; at += DISK_BLOCK) {
            size_t end = MIN(at + DISK_BLOCK, count);
            if ((ssize_t)end > found ||
                memcmp(writer->buffer + at, bytes + done + at, end - at) != 0) {
                from = MIN(from, at);
                to = end;
            }
        }
        if (from < to && pwrite(descriptor, bytes + done + from, to - from,
                                (off_t)(offset + done + from)) != (ssize_t)(to - from))
            return false;
    }
    return true;
}

static bool has_start(int descriptor)
{
    char first = 0;
    return pread(descriptor, &first, 1, 0) == 1 && first;
}

static void keep_hook_list(MirrorWriter *writer, Known *known, const LedgerHeader *header)
{
    uint32_t number = __atomic_load_n(&header->hook_list, __ATOMIC_RELAXED);
    if (number != known->hook_list) {
        HookNames *names = number ? hook_names_obtain(writer->hook_lists, number) : NULL;
        hook_names_unref(known->names);
        known->names = names;
        known->hook_list = number;
    }
    hook_names_keep_whole(known->names);
}

static bool read_piece(const MirrorWriter *writer, size_t index, FilePiece *piece)
{
    *piece = writer->mirrors->table[index].piece;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return piece->kind < MIRROR_KINDS && piece->size <= MIRROR_LARGEST &&
           index + mirror_count_units(piece->size) <= MIRROR_UNITS;
}

// Returns false if the file is there and lacks some of the mirror.
static bool copy(MirrorWriter *writer, size_t index, FilePiece piece)
{
    Known *known = &writer->known[index];
    const char *bytes = writer->mirrors->units[index];
    if (piece.kind == MIRROR_OF_LEDGER && !piece.offset)
        keep_hook_list(writer, known, (const LedgerHeader *)bytes);
    int descriptor =
        output_open_to_update(writer->output, mirror_file_prefix(piece.kind), piece.number);
    if (descriptor < 0)
        return descriptor == -ENOENT;
    // Only the two ends of these journals have mirrors, so readers are told that one has gone.
    bool is_streamed = piece.kind == MIRROR_OF_SAMPLES || piece.kind == MIRROR_OF_BRANCHES;
    if (is_streamed && known->has_start_in_file && !has_start(descriptor))
        __atomic_add_fetch(&output_session(writer->output)->state.files_made[COUNTED_JOURNALS], 1,
                           __ATOMIC_RELAXED);
    bool is_begun = !piece.offset && __atomic_load_n(bytes, __ATOMIC_ACQUIRE);
    bool is_copied = update(writer, descriptor, bytes, piece.size, piece.offset);
    known->has_start_in_file = is_begun && is_copied;
    close(descriptor);
    return is_copied;
}

static void set_counted(MirrorWriter *writer, Mirror *mirror, bool is_counted)
{
    __atomic_add_fetch(&output_session(writer->output)->writers.pooled_threads,
                       mirror_set_counted(&mirror->is_counted, is_counted), __ATOMIC_RELAXED);
}

static bool has_ended(const MirrorWriter *writer, MirrorHolder holder)
{
    pid_t pid = holder.pid;
    return holder.is_released ||
           (holder.pid_namespace && holder.pid_namespace == writer->pid_namespace &&
            syscall(SYS_tgkill, pid, pid, 0) != 0 && errno == ESRCH);
}

static void free_mirror(MirrorWriter *writer, size_t index, MirrorHolder holder, uint64_t size)
{
    Mirrors *mirrors = writer->mirrors;
    if (!__sync_bool_compare_and_swap(&mirrors->table[index].holder, holder.bits, MIRROR_CLAIMED))
        return;
    hook_names_unref(writer->known[index].names);
    writer->known[index] = (Known){0};
    if (madvise(mirrors->units[index], size, MADV_REMOVE) != 0)
        memset(mirrors->units[index], 0, size);
    for (size_t i = mirror_count_units(size); i--;)
        __atomic_store_n(&mirrors->table[index + i].holder, MIRROR_FREE, __ATOMIC_RELEASE);
}

// Returns whether its process may write more.
static bool serve(MirrorWriter *writer, size_t index, int64_t now_us)
{
    Mirror *mirror = &writer->mirrors->table[index];
    Known *known = &writer->known[index];
    MirrorHolder holder = mirror_holder(mirror);
    FilePiece piece;
    if (!holder.is_filled || !read_piece(writer, index, &piece))
        return false;
    bool is_final = has_ended(writer, holder);
    bool is_copied = copy(writer, index, piece);
    if (!is_copied || !(is_final || writer->is_over))
        return !is_final;
    set_counted(writer, mirror, false);
    if (!is_final)
        return true;
    if (mirror_holder(mirror).bits != holder.bits) {
        set_counted(writer, mirror, true); // it has been taken over meanwhile
    } else if (known->ended_holder != holder.bits) {
        known->ended_holder = holder.bits;
        known->ended_us = now_us;
    } else if (now_us - known->ended_us >= LINGERING_US) {
        free_mirror(writer, index, holder, piece.size);
    }
    return false;
}

static size_t session_size(const MirrorWriter *writer)
{
    uint32_t size = __atomic_load_n(&writer->mirrors->session_size, __ATOMIC_RELAXED);
    return MIN(size, sizeof writer->mirrors->session);
}

static void copy_overflow(MirrorWriter *writer)
{
    const Mirrors *mirrors = writer->mirrors;
    uint32_t size = __atomic_load_n(&mirrors->overflow_size, __ATOMIC_RELAXED);
    int descriptor = size ? output_open_named(writer->output, FILE_OVERFLOW) : -1;
    if (descriptor < 0)
        return;
    if (((const OverflowHeader *)mirrors->overflow)->used || !has_start(descriptor))
        update(writer, descriptor, mirrors->overflow, MIN(size, sizeof mirrors->overflow), 0);
    close(descriptor);
}

static bool write_place(MirrorWriter *writer, uint64_t place)
{
    return pwrite(output_session_file(writer->output), &place, sizeof place,
                  (off_t)session_size(writer)) == sizeof place;
}

static SessionPlace read_place(MirrorWriter *writer)
{
    uint64_t place;
    if (pread(output_session_file(writer->output), &place, sizeof place,
              (off_t)session_size(writer)) == sizeof place)
        return place;
    write_place(writer, SESSION_IN_POOL);
    return SESSION_IN_POOL;
}

static void copy_pieces(MirrorWriter *writer)
{
    int64_t now_us = g_get_monotonic_time();
    writer->is_in_use = false;
    for (size_t i = 0, used = mirrors_count_used(writer->mirrors); i < used; i++)
        writer->is_in_use |= serve(writer, i, now_us);
}

static void copy_session(MirrorWriter *writer)
{
    copy_overflow(writer);
    update(writer, output_session_file(writer->output), writer->mirrors->session,
           session_size(writer), 0);
}

static void end_mirroring(MirrorWriter *writer)
{
    Mirrors *mirrors = writer->mirrors;
    writer->is_over = true;
    if (__sync_bool_compare_and_swap(&mirrors->state, MIRRORING_ON, MIRRORING_ENDING)) {
        mirrors_expire_clock(mirrors);
        if (writer->is_in_use)
            g_usleep(LAST_STORES_US);
        copy_pieces(writer);
        mirrors_count_session(mirrors, false);
        // A process that has waited in vain has taken the file as it was.
        if (read_place(writer) != SESSION_IN_FILE)
            copy_session(writer);
        write_place(writer, SESSION_IN_FILE);
        __atomic_store_n(&mirrors->state, MIRRORING_OVER, __ATOMIC_RELEASE);
        mirrors_expire_clock(mirrors);
    }
    writer->is_in_use = false;
    output_leave_mirrors(writer->output);
}

static bool is_on(MirrorWriter *writer)
{
    if (writer->is_over ||
        __atomic_load_n(&writer->mirrors->state, __ATOMIC_ACQUIRE) == MIRRORING_NOT_BEGUN)
        return false;
    output_join_mirrors(writer->output, writer->mirrors);
    return true;
}

static int64_t read_cpu_time_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

bool mirror_writer_run(MirrorWriter *writer)
{
    uint32_t asked = __atomic_load_n(&writer->mirrors->copies_asked, __ATOMIC_SEQ_CST);
    bool is_awaited = asked != writer->copies_asked;
    if (!is_on(writer) || (!is_awaited && g_get_monotonic_time() < writer->due_us))
        return false;
    int64_t cpu_us = read_cpu_time_us();
    writer->copies_asked = asked;
    configurations_restore(writer->configurations, writer->output);
    if (read_place(writer) == SESSION_IN_POOL) {
        copy_pieces(writer);
        // The last process may have stopped its recording, to read it.
        if (is_awaited || writer->is_in_use)
            mirrors_count_session(writer->mirrors, writer->is_in_use);
        copy_session(writer);
    } else {
        end_mirroring(writer);
    }
    int64_t pause_us = PAUSE_FACTOR * (read_cpu_time_us() - cpu_us);
    writer->due_us = g_get_monotonic_time() + CLAMP(pause_us, SHORTEST_PAUSE_US, LONGEST_PAUSE_US);
    return is_awaited;
}

void mirror_writer_begin_ledger(MirrorWriter *writer, uint32_t number)
{
    if (!is_on(writer))
        return;
    writer->is_in_use = true;
    for (size_t i = 0, used = mirrors_count_used(writer->mirrors); i < used; i++) {
        FilePiece piece;
        if (mirror_holder(&writer->mirrors->table[i]).is_filled && read_piece(writer, i, &piece) &&
            piece.kind == MIRROR_OF_LEDGER && piece.number == number && !piece.offset &&
            !writer->known[i].has_start_in_file)
            copy(writer, i, piece);
    }
}

bool mirror_writer_is_in_use(const MirrorWriter *writer)
{
    return writer->is_in_use;
}

void mirror_writer_confirm(MirrorWriter *writer)
{
    __atomic_store_n(&writer->mirrors->copies_made, writer->copies_asked, __ATOMIC_RELEASE);
}

void mirror_writer_finish(MirrorWriter *writer)
{
    if (is_on(writer))
        end_mirroring(writer);
    for (size_t i = 0; i < MIRROR_UNITS; i++)
        hook_names_unref(writer->known[i].names);
    g_hash_table_unref(writer->configurations);
    g_free(writer);
}
