// Feeds the flight recorder made-up threads, and reads what it leaves as `analyze` does.
#include <glib/gstdio.h>

#include "analyzer/model/walk.h"
#include "analyzer/studies/profile.h"
#include "common/format/binary.h"
#include "launcher/keep/keeper.h"

enum { REQUEST = 1, STEP, OTHER };
static const uint64_t MS = 1000000, SECOND = 1000000000;

// Stands in for the drain.
DrainedFunction drained_function_find(DrainedProcess *process, uint32_t id)
{
    return (DrainedFunction){id == REQUEST ? "request"
                             : id == STEP  ? "step"
                                           : "other",
                             process->hook_list};
}

typedef struct {
    char *folder;
    KeepRule rule;
    KeepOptions options;
    Sink *sink;
    DrainedProcess process;
    uint64_t counts[4], totals_ns[4];
    Recording *recording;
    Profile *profile;
    const Kept *kept;
} Fixture;

static void begin(Fixture *fixture, const char *rule, uint64_t ring_size, uint64_t buffer_size)
{
    *fixture = (Fixture){g_dir_make_tmp("keeper-XXXXXX", NULL), .process = {10, 1, .hook_list = 1}};
    g_autofree char *hooks = g_build_filename(fixture->folder, "hooks.1", NULL);
    g_assert_true(g_file_set_contents(hooks,
                                      "librecord-hooks 1\nfunction 1 0 0x1 patched request\n"
                                      "function 2 0 0x2 patched step\n"
                                      "function 3 0 0x3 patched other\n",
                                      -1, NULL));
    g_assert_true(!rule || keep_rule_parse(rule, &fixture->rule));
    fixture->options = (KeepOptions){&fixture->rule, rule != NULL, ring_size, UNLIMITED,
                                     .buffer_size = buffer_size};
    fixture->sink = keeper_new(fixture->folder, &fixture->options);
    fixture->sink->process_begin(fixture->sink, &fixture->process);
}

static DrainedStream *begin_thread(Fixture *fixture, uint32_t tid)
{
    DrainedStream *stream = g_new(DrainedStream, 1);
    *stream = (DrainedStream){&fixture->process, .tid = tid};
    fixture->sink->stream_begin(fixture->sink, stream);
    return stream;
}

static void end_thread(Fixture *fixture, DrainedStream *stream)
{
    fixture->sink->stream_end(fixture->sink, stream);
    g_free(stream);
}

static void call(Fixture *fixture, DrainedStream *stream, uint32_t function, uint64_t enter_ns,
                 uint64_t ns)
{
    uint64_t words[] = {binary_head(BINARY_CALL, 2, function), enter_ns, enter_ns + ns};
    RecordBatch batch = {words, G_N_ELEMENTS(words), 0};
    if (ns < MS) {
        words[0] = binary_head(BINARY_EPOCH, 0, (enter_ns + ns) >> BINARY_LEAVE_BITS);
        words[1] = binary_short_call(function, ns, enter_ns + ns);
        batch.count = 2;
    }
    fixture->sink->records(fixture->sink, stream, batch);
    fixture->counts[function]++;
    fixture->totals_ns[function] += ns;
}

// Returns its end.
static uint64_t request(Fixture *fixture, DrainedStream *stream, uint64_t start_ns, uint64_t steps)
{
    for (uint64_t i = 0; i < steps; i++)
        call(fixture, stream, STEP, start_ns + 1000 * i + 10, 900);
    call(fixture, stream, REQUEST, start_ns, 1000 * steps);
    fixture->sink->drained_until(fixture->sink, start_ns + 1000 * steps);
    return start_ns + 1000 * steps + 10;
}

static uint64_t measure_folder(const Fixture *fixture, bool removes)
{
    g_autoptr(GDir) listing = g_dir_open(fixture->folder, 0, NULL);
    uint64_t size = 0;
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(fixture->folder, name, NULL);
        GStatBuf status;
        g_assert_cmpint(g_stat(path, &status), ==, 0);
        size += status.st_blocks * 512;
        g_assert_true(!removes || g_remove(path) == 0);
    }
    return size;
}

// Whatever was kept, each call must be counted once.
static void finish(Fixture *fixture)
{
    fixture->sink->process_end(fixture->sink, &fixture->process);
    fixture->sink->finish(fixture->sink);
    g_autoptr(GError) error = NULL;
    fixture->recording =
        recording_open((const char *[]){fixture->folder, NULL}, INDEX_THOROUGH, &error);
    g_assert_no_error(error);
    g_auto(Selection) selection;
    selection_init(&selection);
    fixture->profile = profile_survey(fixture->recording, &selection, PROFILE_MERGED, &error);
    g_assert_no_error(error);
    g_assert_false(fixture->recording->losses.is_out_of_order);
    fixture->kept = fixture->recording->kept->pdata[0];
    uint64_t missing = fixture->counts[REQUEST] + fixture->counts[STEP] + fixture->counts[OTHER];
    for (size_t i = 0; i < fixture->profile->rows->len; i++) {
        const ProfileRow *row = fixture->profile->rows->pdata[i];
        g_assert_cmpuint(row->durations.count, ==, fixture->counts[row->function->address]);
        g_assert_cmpuint(row->durations.total_ns, ==, fixture->totals_ns[row->function->address]);
        missing -= row->durations.count;
    }
    g_assert_cmpuint(missing, ==, 0);
}

static void clear(Fixture *fixture)
{
    profile_free(fixture->profile);
    recording_free(fixture->recording);
    measure_folder(fixture, true);
    g_rmdir(fixture->folder);
    g_free(fixture->folder);
    g_free(fixture->rule.name);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, clear)

typedef struct {
    uint32_t function;
    uint64_t least_ns;
    uint64_t calls, inner_calls, known_self, fair_calls, latest_fair_ns;
} Written;

static void count_call(void *context, Call *found)
{
    Written *written = context;
    if (found->function->address != written->function || found->duration_ns < written->least_ns)
        return;
    written->calls++;
    written->inner_calls += found->inner_calls;
    written->known_self += call_knows_self(found);
    if (kept_is_fair(found->thread, found->enter_ns, found->leave_ns)) {
        written->fair_calls++;
        written->latest_fair_ns = MAX(written->latest_fair_ns, found->leave_ns);
    }
}

static Written find_written(const Fixture *fixture, uint32_t function, uint64_t least_ns)
{
    Written written = {function, .least_ns = least_ns};
    g_auto(Selection) selection;
    selection_init(&selection);
    g_assert_true(walk_calls(fixture->recording, &selection, &(CallVisitor){.close = count_call},
                             &written, NULL));
    return written;
}

static void test_slow_call_is_whole(void)
{
    g_auto(Fixture) fixture;
    begin(&fixture, "request>5ms", UNLIMITED, 8 << 20);
    DrainedStream *server = begin_thread(&fixture, 10), *other = begin_thread(&fixture, 11);
    uint64_t now = MS;
    for (int i = 0; i < 20000; i++)
        now = request(&fixture, server, now, 3);
    call(&fixture, other, OTHER, 2 * MS, 1000);
    call(&fixture, other, OTHER, now - MS, 2000);     // shortly before
    call(&fixture, other, OTHER, now + 9 * MS, 3000); // meanwhile
    uint64_t slow_ns = now;
    now = request(&fixture, server, now, 50000);
    for (int i = 0; i < 3; i++)
        now = request(&fixture, server, now + SECOND, 3);
    call(&fixture, other, OTHER, slow_ns + 10 * MS, now - slow_ns); // it ends much later
    end_thread(&fixture, server);
    end_thread(&fixture, other);
    finish(&fixture);

    Written slow = find_written(&fixture, REQUEST, 5 * MS);
    g_assert_true(slow.calls == 1 && slow.inner_calls == 50000 && slow.known_self == 1);
    g_assert_cmpuint(find_written(&fixture, OTHER, 2000).calls, ==, 3);
    Written late = find_written(&fixture, OTHER, SECOND);
    g_assert_true(late.calls == 1 && !late.known_self);
    Written all = find_written(&fixture, REQUEST, 0);
    g_assert_cmpuint(all.fair_calls, >=, 150);
    g_assert_cmpuint(all.calls, <, 4000);
    g_assert_cmpuint(all.latest_fair_ns, >, slow_ns / 2);
}

// Its chunks are written for the other thread's slow calls first, and again when it returns.
static void test_long_call_fills_in_what_was_written(void)
{
    g_auto(Fixture) fixture;
    begin(&fixture, "request>5ms", UNLIMITED, 8 << 20);
    DrainedStream *stalled = begin_thread(&fixture, 10), *busy = begin_thread(&fixture, 11);
    for (uint64_t now = MS; now <= 5000 * MS; now += MS) {
        call(&fixture, stalled, STEP, now, 100);
        if (now % (100 * MS) == 0)
            call(&fixture, busy, REQUEST, now - 6 * MS, 6 * MS);
        fixture.sink->drained_until(fixture.sink, now + 100);
    }
    call(&fixture, stalled, REQUEST, 0, 6 * SECOND);
    end_thread(&fixture, stalled);
    end_thread(&fixture, busy);
    finish(&fixture);
    g_assert_cmpuint(find_written(&fixture, REQUEST, SECOND).inner_calls, ==, 5000);
    g_assert_cmpuint(fixture.recording->losses.unwritten, ==, 0);
}

static void test_too_large_call_keeps_its_end(void)
{
    g_auto(Fixture) fixture;
    begin(&fixture, "request>5ms", UNLIMITED, 256 << 10);
    DrainedStream *server = begin_thread(&fixture, 10);
    uint64_t end_ns = request(&fixture, server, MS, 100000) - 10;
    end_thread(&fixture, server);
    finish(&fixture);
    Written slow = find_written(&fixture, REQUEST, 0);
    g_assert_true(slow.calls == 1 && !slow.known_self && fixture.kept->cut_calls == 1);
    g_assert_true(slow.inner_calls > 8000 && slow.inner_calls < 100000);
    g_assert_true(intervals_cover(fixture.kept->complete, end_ns - 8 * MS, end_ns));
}

// Every `period`th request of 60,000 is slow.
static void check_share(const char *rule, unsigned period, uint64_t least_kept,
                        uint64_t most_written)
{
    g_auto(Fixture) fixture;
    begin(&fixture, rule, UNLIMITED, 8 << 20);
    DrainedStream *server = begin_thread(&fixture, 10);
    for (uint64_t i = 1, now = MS; i <= 60000; i++)
        now = request(&fixture, server, now, i % period == period / 2 ? 20 : 2) + 100000;
    end_thread(&fixture, server);
    finish(&fixture);
    g_assert_cmpuint(find_written(&fixture, REQUEST, 20000).known_self, >=, least_kept);
    g_assert_cmpuint(find_written(&fixture, REQUEST, 0).calls, <=, most_written);
}

static void test_shares(void)
{
    check_share("request>0.001%", 10000, 6, 1500);
    check_share("request>1%", 60000, 1, 2500);
    check_share("request>1%", 20, 450, 2500);
}

static void test_short_run_has_typical_calls(void)
{
    g_auto(Fixture) fixture;
    begin(&fixture, "request>1s", UNLIMITED, 8 << 20);
    DrainedStream *server = begin_thread(&fixture, 10);
    for (uint64_t i = 0, now = MS; i < 300; i++)
        now = request(&fixture, server, now, 2);
    end_thread(&fixture, server);
    finish(&fixture);
    g_assert_cmpuint(find_written(&fixture, REQUEST, 0).fair_calls, >=, 199);
}

// A week, with a new thread every ten seconds.
static void test_ring_stays_within_its_size(void)
{
    g_auto(Fixture) fixture;
    begin(&fixture, NULL, 1 << 20, 256 << 10);
    uint64_t now = 0;
    for (uint32_t i = 0; i < 60480; i++) {
        DrainedStream *server = begin_thread(&fixture, 10 + i);
        now = request(&fixture, server, 10 * SECOND * i, 1 + i % 3);
        end_thread(&fixture, server);
        if (i % 5000 == 0)
            g_assert_cmpuint(measure_folder(&fixture, false), <=, 1 << 20);
    }
    finish(&fixture);
    g_assert_cmpuint(measure_folder(&fixture, false), <=, 1 << 20);
    g_assert_cmpuint(fixture.kept->dropped_ns, >, now / 2);
    g_assert_true(intervals_cover(fixture.kept->complete, fixture.kept->dropped_ns + 1, now - 10));
    g_assert_false(intervals_touch(fixture.kept->complete, 0, fixture.kept->dropped_ns));
    g_assert_cmpuint(fixture.kept->history.period_s, <=, 4096);
    g_assert_cmpuint(find_written(&fixture, REQUEST, 0).known_self, >, 3000);
}

static void test_save_on_demand(void)
{
    g_auto(Fixture) fixture;
    begin(&fixture, "request>1s", UNLIMITED, 8 << 20);
    DrainedStream *server = begin_thread(&fixture, 10);
    for (uint64_t i = 1; i <= 100; i++) {
        call(&fixture, server, OTHER, i * SECOND, 10);
        if (i == 80)
            keeper_request_save();
        fixture.sink->drained_until(fixture.sink, i * SECOND + 20);
    }
    request(&fixture, server, 101 * SECOND, 1);
    end_thread(&fixture, server);
    finish(&fixture);
    g_assert_cmpuint(fixture.kept->saves, ==, 1);
    g_assert_cmpuint(find_written(&fixture, OTHER, 0).known_self, ==, 30);
}

// As `analyze` would find it if record were killed now.
static void test_written_within_a_tenth_of_a_second(void)
{
    g_auto(Fixture) fixture;
    begin(&fixture, "request>5ms", UNLIMITED, 8 << 20);
    DrainedStream *server = begin_thread(&fixture, 10);
    uint64_t now = request(&fixture, server, SECOND, 1);
    for (uint64_t slow_calls = 0; slow_calls < 2; slow_calls++) {
        now = request(&fixture, server, now, slow_calls ? 6000 : 1) + 100 * MS;
        fixture.sink->drained_until(fixture.sink, now);
        g_autoptr(Recording) recording =
            recording_open((const char *[]){fixture.folder, NULL}, INDEX_THOROUGH, NULL);
        const Kept *kept = recording->kept->pdata[0];
        g_assert_cmpuint(kept->slow_calls, ==, slow_calls);
        uint64_t total_ns = 0;
        for (size_t i = 0; i < kept->periods->len; i++)
            total_ns += g_array_index(kept->periods, PeriodTally, i).tally->total_ns;
        g_assert_cmpuint(total_ns, ==, fixture.totals_ns[REQUEST] + fixture.totals_ns[STEP]);
    }
    end_thread(&fixture, server);
    finish(&fixture);
}

static void test_rules(void)
{
    KeepRule rule;
    g_assert_true(keep_rule_parse("vector<int>::at > 1.5ms", &rule));
    g_assert_cmpstr(rule.name, ==, "vector<int>::at");
    g_assert_true(rule.threshold_ns == 1500000 && rule.share == 0);
    g_free(rule.name);
    static const char *const WRONG[] = {"f",    "f>",     ">5ms", "f>5",
                                        "f>0%", "f>101%", "f>x%", "f>nan%"};
    for (size_t i = 0; i < G_N_ELEMENTS(WRONG); i++)
        g_assert_false(keep_rule_parse(WRONG[i], &rule));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/keeper/slow_call_is_whole", test_slow_call_is_whole);
    g_test_add_func("/keeper/long_call_fills_in", test_long_call_fills_in_what_was_written);
    g_test_add_func("/keeper/too_large_call", test_too_large_call_keeps_its_end);
    g_test_add_func("/keeper/shares", test_shares);
    g_test_add_func("/keeper/short_run", test_short_run_has_typical_calls);
    g_test_add_func("/keeper/ring", test_ring_stays_within_its_size);
    g_test_add_func("/keeper/save_on_demand", test_save_on_demand);
    g_test_add_func("/keeper/written_soon", test_written_within_a_tenth_of_a_second);
    g_test_add_func("/keeper/rules", test_rules);
    return g_test_run();
}
