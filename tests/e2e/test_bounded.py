"""A recording does not grow with what has come and gone, and its figures stay exact."""

import re

import pytest

from harness import ROOT
from skips import needs_root

CALLS = 5
SLOW_NS = 20_000_000
PLUGIN = """
    static volatile long sink;
    __attribute__((noipa)) void NAME_inner(void) { sink++; }
    void NAME(void) { NAME_inner(); sink++; }
"""


@pytest.fixture
def churn(work):
    def build(shared):
        shared.compile("churn.c", "-ldl")
        for name in ("left", "right"):
            source = shared.write(f"{name}.c", PLUGIN.replace("NAME", name))
            shared.compile(source, "-shared", "-fPIC", output=f"{name}.so")

    folder = work.make_once("churn", build)
    for name in ("left.so", "right.so"):
        (work.path / name).symlink_to(folder / name)
    return folder / "churn"


def disk_use(work):
    return sum(path.stat().st_blocks * 512 for path in [work.recording, *work.recording.iterdir()])


def files(work, prefix=""):
    return list(work.recording.glob(f"{prefix}*"))


def totals(work):
    return {row["function"]: row for row in work.table("-m")
            if row["function"] not in ("fork", "pthread_create")}


def check_work(work, count):
    row = totals(work)["work"]
    assert int(row["count"]) == count * CALLS + 1
    assert int(row["max_ns"]) >= SLOW_NS


@pytest.mark.parametrize("mode, count", [("threads", 2000), ("forks", 400), ("kills", 400),
                                         ("execs", 100)])
def test_ended_threads_and_processes_leave_room_for_a_late_slow_call(work, churn, mode, count):
    budget = 8 << 20
    done = work.trace("work\ndie", churn, mode, count, MIN_DURATION="15ms", MAX_SIZE=budget)
    assert "RECORD_MAX_SIZE" not in done.stderr
    check_work(work, count)
    assert len(files(work, "ledger.")) < 25 and len(files(work, "hooks.")) < 25
    assert len(files(work)) < (1100 if mode == "threads" else 80)
    assert disk_use(work) <= budget
    assert max(call.duration for call in work.calls()) >= SLOW_NS
    if mode == "kills":
        assert f"{count + 1} unfinished calls" in work.tool("analyze", "--tree").stderr


@needs_root
def test_processes_in_pid_namespaces_of_their_own_are_pooled(work, churn):
    work.tool("record", "-e", "^work$", "--format", "stats", "--max-size", "8M", "--", churn,
              "sandboxes", 100)
    check_work(work, 100)
    assert len(files(work, "ledger.")) < 25


def test_programs_that_come_and_go_share_files_that_hold_addresses(work, churn):
    count = 150
    conf = work.write("work.conf", "[work]\nfunction = work\ncaller = yes")
    done = work.tool("record", "--no-report", "-c", conf, "--keep", "work>15ms", "--ring", "8M",
                     "--sample", 999, "--waits", "1ms", "--heap", "1K", "--branches", "calls",
                     "--", churn, "execs", count)
    assert done.stderr == ""
    check_work(work, count)
    assert len(files(work)) < 100
    assert "save" not in work.tool("analyze").stderr
    [large] = [row for row in work.table("--source", "heap") if row["function"] == "allocate"]
    assert int(large["alloc_objects"]) == count + 1
    assert sum(int(row["count"]) for row in work.table("--source", "branches")
               if (row["from_function"], row["to_function"]) == ("make_calls", "work")
               ) == count * CALLS + 1
    assert "work" in [row["function"] for row in work.table("--waits") if row["kind"] == "sleep"]
    callers = work.table("-m", "--function", "^work$", "--group-by", "caller")
    assert all(re.match("make_calls|churn.c", row["group"]) for row in callers) and callers


def test_children_that_a_budget_throttles_share_a_hook_list(work, churn):
    work.tool("record", "--no-report", "-c", work.write("work.conf", "work\nyield"), "--budget",
              "1%", "--ring", "2M", "--", churn, "hot", 40)
    assert len(files(work, "hooks.")) < 10 and len(files(work, "ledger.")) < 25
    assert [row["function"] for row in work.table("--hooks") if row["status"] == "throttled"] == [
        "work"]


@pytest.mark.parametrize("option, is_pooled", [("--ring", True), ("--max-size", False)])
def test_users_of_the_api_are_pooled_under_a_ring(work, option, is_pooled):
    source = work.write("asks.c", """
        #include <errno.h>
        #include <record.h>
        #include <stdlib.h>
        int main(void)
        {
            RecordProfile *profile;
            void *volatile block = malloc(1 << 20);
            return block && record_profile_read(RECORD_SOURCE_HEAP, &profile) == -ENOTSUP;
        }
    """)
    program = work.compile(source, f"-I{ROOT / 'include'}")
    done = work.tool("record", "--no-report", "--heap", "1K", option, "8M", "--", "sh", "-c",
                     f"for i in $(seq 40); do {program}; echo $?; done")
    assert ("1" in done.stdout) == is_pooled == (len(files(work, "heap.")) < 25)


def test_the_crash_of_a_pooled_process_saves_the_recent_past(work, churn):
    work.tool("record", "--no-report", "-c", work.write("work.conf", "work"), "--keep", "work>1s",
              "--ring", "2M", "--", "sh", "-c",
              f"{churn} forks 40; {churn} kills 0; {churn} forks 40")
    assert "and 1 save" in work.tool("analyze").stderr


@pytest.mark.parametrize("mode", ["heap", "stacks"])
def test_a_heap_profile_stays_whole_within_the_ring(work, churn, mode):
    count = 30_000  # each would take 40 bytes, or 200 with its stack
    done = work.tool("record", "--no-report", "--heap", "1", "--ring", "1M", "--", churn, mode,
                     count)
    assert done.stderr == "" and disk_use(work) <= 1 << 19
    [row] = [row for row in work.table("--source", "heap") if row["function"] == "descend"]
    assert [int(row[key]) for key in ("alloc_objects", "alloc_bytes", "inuse_objects")] == [
        count, count * 1000, count // 100]
    notes = work.tool("analyze", "--source", "heap").stderr
    assert "summed up old heap blocks" in notes and "lost" not in notes


def test_processes_are_pooled_without_a_budget_too(work, churn):
    work.trace("work", churn, "forks", 600, FORMAT="stats")
    check_work(work, 600)
    assert disk_use(work) < 9 << 20
    assert "thread 0 (many short processes)" in work.tool("analyze").stdout


@pytest.mark.parametrize("mode", ["threads", "forks"])
def test_a_small_recording_has_a_row_for_each_thread(work, churn, mode):
    work.trace("work", churn, mode, 100, FORMAT="stats")
    assert len({row["tid"] for row in work.table() if row["function"] == "work"}) == 101


@pytest.mark.parametrize("record_format", ["stats", "binary"])
def test_pooled_processes_may_load_different_plugins(work, churn, record_format):
    work.trace("work\nleft*\nright*", churn, "plugins", 200, FORMAT=record_format, MAX_SIZE="8M")
    counts = {name: int(row["count"]) for name, row in totals(work).items()}
    assert counts == {"work": 200 * CALLS + 1, "left": 150, "left_inner": 150, "right": 50,
                      "right_inner": 50}
    assert len(files(work, "ledger.")) < 25 and len(files(work, "hooks.")) < 25


def test_pooled_processes_share_their_journals(work, churn):
    work.profile(churn, "allocations", 200, HEAP="1K", MAX_SIZE="8M")
    assert len(files(work, "heap.")) < 25
    large = [row for row in work.table("--source", "heap") if int(row["alloc_bytes"]) >= 1 << 20]
    assert sum(int(row["alloc_objects"]) for row in large) in range(201, 210)


@pytest.mark.parametrize("mode, count", [("threads", 1500), ("forks", 300)])
@pytest.mark.parametrize("launcher", ["LD_PRELOAD", "record"])
def test_the_folder_keeps_to_its_budget_in_blocks(work, churn, launcher, mode, count):
    if launcher == "record":
        work.tool("record", "--no-report", "-c", work.write("work.conf", "work"), "--max-size",
                  "1M", "--", churn, mode, count)
    else:
        work.trace("work", churn, mode, count, MAX_SIZE="1M")
    check_work(work, count)
    assert disk_use(work) <= 1 << 20 and len(files(work)) < 256


def test_figures_stay_exact_when_the_ledger_is_full_too(work):
    count = 500
    source = "#include <unistd.h>\nvolatile long sink;\n" + "".join(
        f"__attribute__((noipa)) void step_{i}(int us) {{ if (us) usleep(us); sink++; }}\n"
        for i in range(count))
    source += "int main(void) { for (int i = 0; i < 9; i++) {" + "".join(
        f"step_{i}(0);" for i in range(count)) + f"}} step_0(20000); step_{count - 1}(20000); }}"
    work.trace("step_*", work.compile(work.write("steps.c", source), "-O0"), FORMAT="stats",
               MAX_SIZE="400K")
    rows = totals(work)
    slow = {"step_0", f"step_{count - 1}"}
    assert len(rows) == count and disk_use(work) <= 400 << 10
    for name, row in rows.items():
        assert int(row["count"]) == 9 + (name in slow)
        assert 0 <= int(row["min_ns"]) <= int(row["max_ns"]) <= int(row["total_ns"])
        assert name not in slow or int(row["max_ns"]) >= SLOW_NS
    assert "taken at their mean in percentiles" in work.tool("analyze", "-m").stderr


def test_stacks_without_open_calls_are_forgotten(work, churn):
    work.trace("work\nyield", churn, "coroutines", 4000, FORMAT="stats")
    done = work.tool("analyze", "-m")
    assert not re.search("unfinished|not timed|only counted", done.stderr + done.stdout)
    counts = {name: int(row["count"]) for name, row in totals(work).items()}
    assert counts == {"work": 3 * 4000 * CALLS, "yield": 3 * 4000}
    assert disk_use(work) < 6 << 20


def test_reloading_a_plugin_adds_nothing_to_the_hook_list(work, churn):
    work.trace("left*", churn, "reloads", 200, FORMAT="stats")
    assert files(work, "hooks.")[0].read_text().count("left.so") == 1
    assert {int(row["count"]) for row in totals(work).values()} == {200}


def test_callers_are_found_in_a_plugin_that_keeps_moving(work, churn):
    work.trace("[inner]\nfunction = left_inner\ncaller = yes", churn, "reloads", 50)
    [row] = work.table("-m", "--group-by", "caller")
    assert row["count"] == "50" and "left.so" in row["group"]
    assert files(work, "hooks.")[0].read_text().count("left.so") == 1


def test_the_first_calls_of_a_replay_are_those_of_the_whole(work, churn):
    work.trace("void work(int us)\nyield", churn, "coroutines", 200)
    assert work.table("-m", "--replay", "-n", 10) == work.table("-m", "--replay")[:10]


def test_a_stored_pool_and_overflow_file_still_open(work):
    [row] = work.table(ROOT / "tests" / "data" / "pool-1")
    assert [row[key] for key in ("tid", "count", "total_ns", "min_ns", "max_ns")] == [
        "0", "330", "20252175", "9", "20102252"]


def test_the_slowest_calls_are_listed_for_a_limited_number_of_values(work):
    source = work.write("count.c", """
        volatile long sink;
        __attribute__((noipa)) void take(long number) { sink += number; }
        int main(void) { for (long i = 0; i < 10100; i++) take(i); }
    """)
    work.trace("void take(long number)", work.compile(source))
    groups = [row["group"] for row in work.table("--slowest", 1, "--group-by", "number")]
    assert len(set(groups)) == len(groups) == 10001 and "(others)" in groups
