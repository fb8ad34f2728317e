"""Stack samples: RECORD_SAMPLE, and what analyze and symbol make of them."""

import resource
import shutil
from collections import Counter

import pytest
from harness import PROGRAMS, ROOT

CLOCKS = ["auto", "timer"]


@pytest.fixture(scope="module")
def app(compile_once):
    return compile_once("sampled_work.c", "-g")


def functions(work, *arguments):
    return {row["function"]: row for row in work.table("--source", "samples", *arguments)}


def stacks(work, *arguments):
    """The weight of each stack, as a tuple from the outermost function in."""
    text = work.tool("analyze", "--source", "samples", "--export", "folded", *arguments).stdout
    return Counter({tuple(path.split(";")): int(weight)
                    for path, weight in (line.rsplit(" ", 1) for line in text.splitlines())})


def share(weights, is_wanted):
    return sum(n for path, n in weights.items() if is_wanted(path)) / weights.total()


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("clock", CLOCKS)
def test_shares_and_time_are_true(work, app, clock, perf_error):
    # A timer fires only at the kernel's tick, so it needs longer for as many samples.
    rounds = 2400 if clock == "timer" or perf_error("clock") else 800
    before = children_cpu_s()
    assert work.profile(app, "uneven", rounds, SAMPLE=999, SAMPLE_CLOCK=clock).stderr == ""
    cpu_s = children_cpu_s() - before
    rows = functions(work)
    # With 750 samples, each margin is 4.5 standard deviations or more.
    for name, percent, margin in ("heavy", 60, 8.5), ("medium", 30, 8), ("light", 10, 5):
        assert float(rows[name]["self_percent"]) == pytest.approx(percent, abs=margin)
    assert float(rows["outer"]["total_percent"]) > 97
    assert int(rows["main"]["total_ns"]) / 1e9 == pytest.approx(cpu_s, rel=0.2)


def test_ticks_are_owned_up_to(work, app):
    work.profile(app, "plain", 30, SAMPLE=999, SAMPLE_CLOCK="timer")
    assert "only at the kernel's tick" in work.tool("analyze", "--source", "samples").stderr


def test_timers_take_over_where_perf_is_forbidden(work, app):
    work.machine.require_kernel("seccomp")
    launcher = work.compile(work.write("confine.c", """
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <stdlib.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int argc, char **argv)
        {
            struct sock_filter rules[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
            if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}))
                abort();
            return execv(argv[1], argv + 1);
        }"""))
    done = work.profile(launcher, app, "plain", 50, SAMPLE=999, VERBOSE=1)
    assert "sampling by CPU timer" in done.stderr
    assert share(stacks(work), lambda path: "outer" in path) > 0.8


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_stacks_are_whole_with_inlined_frames_and_lines(work, compiler):
    program = work.compile("sampled_work.c", "-g", "-fomit-frame-pointer", compiler=compiler)
    work.profile(program, "plain", 80, SAMPLE=999)
    [(hottest, _)] = stacks(work).most_common(1)
    assert hottest[0] == "_start"
    assert hottest[-6:] == ("main", "work", "outer", "middle", "heavy", "churn")
    assert stacks(work, "--no-inline").most_common(1)[0][0] == hottest[:-1]
    assert next(iter(functions(work, "--inline"))) == "churn"

    source = PROGRAMS / "sampled_work.c"
    line = 1 + ["the hot line" in text for text in source.read_text().split("\n")].index(True)
    first = work.table("--lines")[0]
    assert (first["file"], first["function"]) == (str(source), "churn")
    assert int(first["line"]) in (line, line - 1)


def test_the_collectors_frames_are_hidden(work, app):
    work.trace("tiny\ncall_tiny", app, "tiny", 200, SAMPLE=4999, FORMAT="stats")
    weights = stacks(work, "--no-inline")
    inside = Counter({path: n for path, n in weights.items() if "exit" not in path})
    assert inside.total() > 100
    assert share(inside, lambda path: path[0] == "_start" and (
        path[-2:] == ("main", "call_tiny") or path[-3:] == ("main", "call_tiny", "tiny"))) > 0.97
    assert "librecord.so" not in {row["module"] for row in functions(work).values()}
    assert "in the collector" in work.tool("analyze", "--source", "samples").stdout


@pytest.mark.parametrize("clock", CLOCKS)
def test_threads_that_block_every_signal_are_sampled(work, app, clock):
    work.profile(app, "threads", 150, SAMPLE=999, SAMPLE_CLOCK=clock)
    assert share(stacks(work), lambda path: "work_with_signals_blocked" in path) > 0.9


def test_threads_shorter_than_a_period_are_sampled(work, app, perf_error):
    if perf_error("clock"):
        pytest.skip("needs perf events")
    work.profile(app, "brief", 100, SAMPLE=999)
    assert share(stacks(work), lambda path: "light" in path) > 0.2


def test_the_perf_clock_is_used_where_the_kernel_grants_it(work, app, perf_error):
    clock = "CPU timer" if perf_error("clock") else "perf clock"
    assert f"sampling by {clock}" in work.profile(app, "plain", 1, SAMPLE=999, VERBOSE=1).stderr


@pytest.mark.parametrize("clock", CLOCKS)
def test_no_system_call_is_interrupted(work, app, clock):
    work.profile(app, "sleeps", 100, SAMPLE=10000, SAMPLE_CLOCK=clock)
    assert stacks(work).total() > 100


def test_time_in_system_calls_goes_to_their_callers(work, app):
    work.profile(app, "kernel", 150, SAMPLE=999)
    weights = stacks(work, "--no-inline")
    assert share(weights, lambda path: path[-2:] == ("read_zeros", "read")) > 0.8


@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["symbols", "stripped"])
def test_system_calls_that_share_an_instruction_keep_their_names(work, flags):
    source = "shared_system_call.c"
    libc = work.compile(source, "-DLIB", "-shared", "-fPIC", *flags, output="libc.so.6")
    work.profile(work.compile(source, libc), SAMPLE=999)
    weights = stacks(work, "--no-inline")
    for name in "read", "getrandom":
        assert share(weights, lambda path: path[-2:] == ("main", name)) > 0.25


def test_a_stack_goes_on_through_the_programs_own_sigprof_handler(work, app):
    work.profile(app, "handler", 50, SAMPLE=999)
    assert share(stacks(work), lambda path: {"main", "raise", "on_signal"} <= set(path)) > 0.8


@pytest.mark.parametrize("scenario, leaf", [("deep", "outer"), ("misleading", "misleading")])
def test_a_stack_that_cannot_be_followed_is_cut_and_said_to_be(work, app, scenario, leaf):
    work.profile(app, scenario, 60, SAMPLE=999)
    assert share(stacks(work), lambda path: leaf in path and "main" not in path) > 0.8
    assert "lacks its outer frames" in work.tool("analyze", "--source", "samples").stdout


def test_children_have_their_own_samples_even_if_killed(work, app):
    work.machine.require_kernel("exec")
    work.profile(app, "children", 60, SAMPLE=999)
    weights = stacks(work, "--no-inline")
    assert len(list(work.recording.glob("samples.*"))) == 4
    assert share(weights, lambda path: "outer" in path) > 0.9
    one_run = work.path / "one"
    work.profile(app, "killed", 60, SAMPLE=999, OUT_DIR=one_run, status=-9)
    assert weights.total() / stacks(work, one_run).total() == pytest.approx(3, rel=0.5)


def test_nothing_deadlocks_in_the_loader_in_malloc_or_in_a_throw(work):
    program = work.compile("sampled_contention.cpp")
    work.trace("fail", program, SAMPLE=10000, HEAP="64K", FORMAT="stats")
    weights = stacks(work, "--no-inline")
    for name in ("dlopen", "dl_iterate_phdr", "malloc", "__cxa_throw"):
        assert any(name in path for path in weights), name


def test_samples_halts_and_setuid_share_one_signal(work):
    work.machine.require_kernel("way to halt threads")
    program = work.compile("sampled_cycles.c", "-I", ROOT / "include")
    assert work.run(program, env={"LD_LIBRARY_PATH": str(work.build)}).stderr == ""
    assert any("spin" in path for path in stacks(work))


def test_tail_shows_the_stacks_inside_slow_calls(work, app):
    work.trace("handle_request", app, "requests", 100, SAMPLE=999)
    report = work.tool("analyze", "--tail", "handle_request").stdout
    first = report.split("inside the slow calls")[1].split("\n")[3]
    assert "handle_request > compact_table > churn at sampled_work.c:" in first


def test_symbol_hot_takes_what_matters_and_is_long_enough(work, app):
    work.machine.require_kernel("exec")
    work.profile(app, "plain", 80, SAMPLE=999)
    work.profile(app, "tiny", 3000, SAMPLE=999, OUT_DIR="short")
    done = work.tool("symbol", "--hot", "record.data", "short", "--min-share", 2)
    chosen = {line.split()[2] for line in done.stdout.split("\n") if line.startswith("function")}
    assert chosen >= {"heavy", "medium", "middle", "outer", "call_tiny"}
    assert not chosen & {"tiny", "main", "_start", "compact_table"}
    assert "left out tiny" in done.stderr
    work.trace(done.stdout, app, "plain", 7)
    assert work.counts()["heavy"] == 7


def test_symbol_hot_takes_functions_without_names(work, app):
    work.machine.require_kernel("exec")
    symbols = map(str.split, work.run("nm", "--defined-only", app).stdout.splitlines())
    nameless = {name: f"bare+{int(address, 16):#x}" for address, _, name in symbols}
    work.run("strip", app, "-o", "bare")
    work.profile("./bare", "plain", 80, SAMPLE=999)
    done = work.tool("symbol", "--hot", "record.data", "--min-share", 2)
    assert "no function matches" not in done.stderr
    work.trace(done.stdout, "./bare", "plain", 7)
    counts = work.counts()
    assert counts[nameless["heavy"]] == 7 and nameless["main"] not in counts


def test_a_system_call_is_long_enough_even_while_it_is_traced(work, app):
    work.trace("read", app, "reads", 300, SAMPLE=4999, FORMAT="stats")
    assert "\ttrace\tread\t" in work.tool("analyze", "--export", "hot").stdout


def test_lines_leave_out_code_that_has_none(work):
    library = work.compile(work.write("bare.c", """
        __attribute__((constructor)) void spin(void) { for (volatile int i = 1 << 26; i--;); }
        """), "-shared", "-fPIC")
    work.profile(work.compile("sampled_work.c", "-g", "-Wl,--no-as-needed", library), "plain", 50,
                 SAMPLE=999)
    _, by_function, by_line = work.tool("analyze", "--source", "samples").stdout.split("\n\n")
    assert "spin" in by_function and "spin" not in by_line
    assert "of the samples have no source line" in by_line


def test_a_stripped_program_is_resolved_later(work, app):
    work.run("strip", app, "-o", "stripped")
    work.profile("./stripped", "plain", 50, SAMPLE=999)
    assert next(iter(functions(work))).startswith("stripped+0x")
    assert next(iter(functions(work, "--debug-file", app))) == "heavy"


def test_pausing_and_the_duration_hold_for_samples(work, app):
    work.profile(app, "plain", 20, SAMPLE=999, PAUSED=1)
    assert not functions(work)
    work.profile(app, "plain", 100, SAMPLE=999, DURATION="40ms")
    assert stacks(work).total() <= 50 and not functions(work, "--from", "50ms")


def test_the_budget_holds_and_the_loss_is_said(work):
    work.profile(work.compile("heap_work.cpp"), SAMPLE=9999, HEAP="16K", MAX_SIZE="256K")
    assert sum(path.stat().st_size for path in work.recording.iterdir()) <= 256 << 10
    assert "heap samples lost" in work.tool("analyze", "--source", "heap").stderr


def test_a_later_run_sets_the_journals_aside(work, app):
    work.profile(app, "plain", 1, SAMPLE=999, HEAP="1M", BRANCHES="calls")
    work.trace("outer", app, "plain", 1)
    assert "RECORD_SAMPLE=999" in work.tool("analyze", "--source", "samples", status=1).stderr
    assert len(list(work.recording.glob("*/samples.*"))) == 1


@pytest.mark.parametrize("name, value", [
    ("SAMPLE", "fast"), ("SAMPLE", 20001), ("HEAP", "2G"), ("HEAP_FUNCTIONS", "get:alloc:4"),
    ("BRANCHES", "any,sideways")])
def test_a_wrong_value_is_named(work, app, name, value):
    done = work.profile(app, "plain", 1, **{"SAMPLE": 99, name: value})
    assert f"RECORD_{name}={value}: expected" in done.stderr and not work.recording.exists()


@pytest.mark.parametrize("view", [["--replay"], ["--export", "trace"], ["--where", "fd==1"]])
def test_what_needs_calls_refuses_other_sources(work, view):
    assert "--source heap" in work.tool("analyze", "--source", "heap", *view, status=2).stderr


def test_version_1_still_opens_and_damage_is_named(work):
    shutil.copytree(ROOT / "tests" / "data" / "journals-1", work.recording)
    assert stacks(work) == {("[app]", "[libc.so.6]"): 5, ("[app]", "[vdso]"): 1}
    [block] = work.table("--leaks")
    assert (block["inuse_bytes"], block["alloc_objects"]) == ("1073741824", "2")
    assert [(row["kind"], row["count"]) for row in work.table("--source", "branches")] == [
        ("call", "7"), ("branch", "1")]

    journal = work.recording / "samples.3"
    good = journal.read_bytes()
    for damaged, cause in [(good[:8] + b"\2" + good[9:], "journal version 2"),
                           (good[:-8], "ends inside a record"),
                           (good[:-12] + b"\x09" + good[-11:], "a stack that is not there")]:
        journal.write_bytes(damaged)
        message = work.tool("analyze", "--source", "samples", status=1).stderr
        assert "samples.3" in message and cause in message


def test_the_first_heap_journal_with_sums_stays_readable(work):
    shutil.copytree(ROOT / "tests/data/journals-1", work.recording)
    shutil.copy(ROOT / "tests/data/folded-heap-1", work.recording / "heap.4")
    [block] = work.table("--leaks")
    assert (block["inuse_bytes"], block["alloc_objects"]) == ("1073741824", "7")
    assert "summed up old heap blocks" in work.tool("analyze", "--leaks").stderr
