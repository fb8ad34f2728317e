"""What the collector writes with RECORD_WAITS, read without the help of analyze."""

import re
import subprocess
from collections import namedtuple
from types import SimpleNamespace

import pytest
from harness import ROOT, Workspace
from live import Attachment, Process, allow_attaching
from skips import HAS_IPV6_LOOPBACK, needs_root

TIMED_OUT, BEGAN_EARLIER, IS_OPEN = 2, 8, 16

Way = namedtuple("Way", "kind object name room", defaults=("", False))
WAYS = {
    **dict.fromkeys(["mutex", "condition", "rwlock", "barrier", "requeue", "futex-list",
                     "timed-futex", "timed-condition"], Way("futex", "futex")),
    **dict.fromkeys(["splice", "spliced", "vmsplice"], Way("pipe", "pipe", r"pipe:\[\d+\]")),
    "splice-room": Way("pipe", "pipe", r"pipe:\[\d+\]", room=True),
    "inheriting": Way("lock", "futex"),
    "semaphore": Way("futex", "shared-futex", r"shared memory\+0x8"),
    "join": Way("futex", "thread"),
    "pipe": Way("pipe", "pipe", r"pipe:\[\d+\]"),
    "full-pipe": Way("pipe", "pipe", r"pipe:\[\d+\]", room=True),
    "closed-pipe": Way("pipe", "pipe", r"pipe:\[\d+\]"),
    "pair": Way("socket", "socket", r"socketpair:\[\d+\]"),
    "full-pair": Way("socket", "socket", r"socketpair:\[\d+\]", room=True),
    "unix": Way("socket", "socket", r"unix a socket, peer pid \d+"),
    "accept": Way("socket", "socket", r"tcp listening on 127\.0\.0\.1:\d+"),
    "tcp": Way("socket", "socket", r"tcp 127\.0\.0\.1:\d+"),
    "udp": Way("socket", "socket", r"udp listening on 127\.0\.0\.1:\d+"),
    "eventfd": Way("pipe", "eventfd", r"eventfd \d+"),
    "poll": Way("poll", "pipe", r"pipe:\[\d+\]"),
    "timed-poll": Way("poll", "pipe", r"pipe:\[\d+\]"),
    "select": Way("poll", "socket", r"socketpair:\[\d+\]"),
    "epoll": Way("poll", "socket", r"tcp 127\.0\.0\.1:\d+"),
    "epoll-room": Way("poll", "pipe", r"pipe:\[\d+\]", room=True),
    "latch": Way("poll", "signal", r"signalfd \d+"),
    "signal": Way("other", "signal"),
    "flock": Way("lock", "file-lock", r"/.*/a file"),
    "range": Way("lock", "file-lock", r"/.*/a file"),
    "sysv": Way("lock", "semaphore"),
    "queue": Way("pipe", "queue"),
    "child": Way("child", "process"),
}


def parse(tid, line):
    _, type, start, end, *pairs = line.split(" ")
    fields = dict(pair.split("=", 1) for pair in pairs)
    return SimpleNamespace(
        type=type, start=int(start), end=int(end), tid=int(fields.get("tid", tid)),
        kind=fields.get("kind", "other"), number=lambda key: int(fields.get(key, 0)),
        object=tuple(fields.get(key) for key in ("object", "scope", "id", "room")),
        name=fields.get("name", "").replace(r"\x20", " "),
        stack=[int(address, 16) for address in fields.get("stack", "0").split(",")])


def read_records(folder):
    return [parse(path.suffix[1:], line) for path in folder.glob("record.*")
            for line in path.read_text().split("\n") if line.startswith("7 ")]


def of(records, type, tid):
    return [each for each in records if (each.type, each.tid) == (type, int(tid))]


def longest_wait(records, tid):
    waits = [each for each in of(records, "wait", tid) if each.kind != "cpu"]
    return max(waits, key=lambda each: each.end - each.start - each.number("queued"))


def wakes_of(records, wait):
    return [each for each in records if each.type == "wake" and each.object == wait.object
            and each.start <= wait.end and each.end >= wait.start]


def is_under(program, function, record):
    listing = subprocess.run(["nm", "-S", program], capture_output=True, text=True).stdout
    start, size = (int(n, 16) for n in re.search(rf"(\w+) (\w+) t {function}\n", listing).groups())
    return any(start <= address < start + size for address in record.stack)


@pytest.fixture
def program(work):
    return work.make_once("waits", lambda made: made.compile("waits.c", "-no-pie")) / "waits"


@pytest.fixture
def everything(work, program):
    def record(made):
        made.write("ways", made.profile(program, WAITS="1ms").stdout)
    folder = work.make_once("all waits", record)
    lines = (folder / "ways").read_text().splitlines()
    return SimpleNamespace(
        ways={name: ids for name, *ids in map(str.split, lines)},
        records=read_records(Workspace(work.build, folder).recording))


@pytest.mark.parametrize("name", WAYS)
def test_a_wait_has_its_object_and_its_waker(program, everything, name):
    way, (waiter, waker) = WAYS[name], everything.ways[name]
    wait = longest_wait(everything.records, waiter)
    assert (wait.kind, wait.object[0], bool(wait.object[3])) == (way.kind, way.object, way.room)
    assert re.fullmatch(way.name, wait.name)
    assert is_under(program, "run_waiter", wait)
    wakes = wakes_of(everything.records, wait)
    assert {each.tid for each in wakes} == {int(waker)}
    if name not in ("join", "child"):
        assert any(is_under(program, "run_waker", each) for each in wakes)


def test_waits_that_time_out(everything):
    for name, kind in {"sleep": "sleep", "ring": "poll"}.items():
        waiter = everything.ways[name][0]
        # Containers and qemu-user refuse io_uring.
        if name == "sleep" or waiter != "-1":
            wait = longest_wait(everything.records, waiter)
            assert wait.kind == kind and wait.number("flags") & TIMED_OUT
            assert wait.end - wait.start >= 30e6


@pytest.mark.parametrize("way", ["ring", "sleep"])
def test_what_io_uring_hides_is_said(work, program, way):
    work.profile(program, way, WAITS="1ms")
    assert ("through io_uring" in work.tool("analyze", "--waits").stderr) == (way == "ring")


def test_a_wait_that_outlasts_the_process(work, program, everything):
    work.machine.require_kernel("list of a thread's system call")
    wait = longest_wait(everything.records, everything.ways["never"][0])
    assert wait.number("flags") & (IS_OPEN | BEGAN_EARLIER) == IS_OPEN
    assert wait.kind == "pipe" and is_under(program, "run_waiter", wait)


def test_short_waits_and_their_wakes_are_left_out(work, program):
    work.profile(program, "mutex", "pipe", "epoll", WAITS="100s")
    records = read_records(work.recording)
    assert {each.type for each in records} == {"begin", "run", "wake"}
    # qemu-user has a thread of its own, which may have been waiting before the recording.
    if not work.machine.is_foreign:
        woken = {each.object[0] for each in records if each.type == "wake"}
        assert woken == {"thread", "process", "signal"}


@pytest.mark.parametrize("format", ["text", "binary", "stats"])
def test_every_format_has_them(work, program, format):
    work.machine.require_kernel("exec")
    work.tool("record", "--waits", "1ms", "--format", format, "--", program, "pipe", "mutex")
    found = {(each.type, each.kind) for each in dumped(work, "wait") + dumped(work, "wake")}
    assert found >= {(type, kind) for type in ("wait", "wake") for kind in ("pipe", "futex")}


def test_time_on_the_run_queue_is_the_kernels(work):
    work.machine.require_kernel("scheduler of its own")
    printed = work.profile(work.compile("waits_cpu.c"), WAITS="50us").stdout.splitlines()
    records = read_records(work.recording)
    assert len(printed) == 3
    for tid, queued, cpu, pages in (map(int, line.split()) for line in printed):
        runs = of(records, "run", tid)
        found = sum(each.number("queued") for each in runs + of(records, "wait", tid))
        # The thread may be preempted once more after it has looked.
        late = sum(each.number("queued") for each in runs[-2:])
        assert 0.85 * queued <= found <= 1.15 * queued + late
        assert all(one.end == next.start for one, next in zip(runs, runs[1:]))
        assert {each.number("cpu") for each in runs} == {cpu + 1}
        assert sum(each.number("minflt") for each in runs) >= pages
        # It computes for 60 ms or more, and ticks divide that.
        assert len(runs) >= 4


@pytest.fixture
def repeater(work):
    return work.make_once("again", lambda made: made.compile("waits_again.c", "-no-pie")) / (
        "waits_again")


def dumped(work, type):
    lines = work.tool("analyze", "--dump").stdout.splitlines()
    return [parse(0, line) for line in lines if line.startswith(f"7 {type} ")]


@pytest.mark.parametrize("format", ["text", "binary"])
def test_stacks_that_begin_alike_are_told_apart(work, repeater, format):
    work.trace("jumps_*", repeater, "stacks", WAITS="100us", FORMAT=format)
    listing = subprocess.run(["nm", "-S", repeater], capture_output=True, text=True).stdout
    functions = [(int(start, 16), int(size, 16), name) for start, size, name in re.findall(
        r"(\w+) (\w+) t ((?:by|jumps|with|in)_\w+)", listing)]
    stacks = [" ".join(name for address in wait.stack for start, size, name in functions
                       if 0 <= address - start < size)
              for wait in dumped(work, "wait") if wait.kind == "sleep"]
    assert stacks == 3 * ["by_north", "by_south", "jumps_east", "jumps_west",
                          "jumps_east jumps_on", "jumps_west jumps_on",
                          *2 * ["by_north with_room with_room"],
                          *2 * ["by_south with_room with_room"], "by_north in_handler"]


@pytest.mark.parametrize("samples", [{}, {"SAMPLE": "99"}])
def test_waits_that_are_alike_share_a_stretch_unless_samples_are_on(work, repeater, samples):
    work.profile(repeater, "sleeps", WAITS="100us", FORMAT="binary", **samples)
    *alike, longer = (wait for wait in dumped(work, "wait") if wait.kind == "sleep")
    runs = dumped(work, "run")
    most = max(sum(run.start <= wait.end <= run.end for wait in alike) for run in runs)
    assert len(alike) == 20 and (most == 1 if samples else most > 1)
    assert any(run.start <= longer.end <= run.end for run in runs[:-1])


@pytest.mark.parametrize("way", ["last-post", "last-write"])
def test_a_wait_that_is_ended_by_a_call_that_never_returns(work, repeater, way):
    work.machine.require_kernel("list of a thread's system call")
    work.profile(repeater, way, WAITS="1ms")
    assert any("wake_main" in row["ended_by"] for row in work.table("--waits", "--idle"))


def test_a_list_whose_memory_has_gone_fails_as_it_would_untraced(work, repeater):
    printed = work.profile(repeater, "lists", WAITS="1s").stdout.split()[1:]
    assert printed == 3 * ["ok", "ok", "fault", "fault"]


@pytest.mark.parametrize("sources", [{}, {"SAMPLE": 999}], ids=["alone", "sampled"])
def test_a_wait_after_a_signal_handler_is_not_lost(work, sources):
    work.profile(work.compile("interrupted_wait.c"), WAITS="1ms", **sources)
    assert [wait.kind for wait in dumped(work, "wait")].count("poll") == 15


def test_descriptors_in_arguments_have_names(work, program):
    work.trace("int flock(int fd, int operation)", program, "flock", WAITS="1ms")
    calls = [call for call in work.calls() if call.name == "flock"]
    assert len(calls) == 3
    for call in calls:
        assert re.fullmatch(r'\{fd:\d+,name:"/.*/a\\x20file"\}', call.values[2])


@pytest.mark.parametrize("name", ["mutex", "epoll-room", "never", "requeue", "timed-futex",
                                  "timed-condition", "timed-poll", "never-timed"])
def test_a_wait_that_began_before_attaching(work, program, name):
    work.machine.require_kernel("ptrace")
    with Process(work, program, name, env={"HOLD": "1"}, preexec_fn=allow_attaching) as target:
        target.expect("holding")
        with Attachment(work, target, "--waits", "1us") as attachment:
            attachment.await_start()
            target.ask("", answer=None)
            _, waiter, waker = target.read_line().split()
            attachment.detach()
        target.finish()
    records = read_records(work.recording)
    wait = longest_wait(records, waiter)
    assert wait.number("flags") & BEGAN_EARLIER and is_under(program, "run_waiter", wait)
    assert bool(wait.number("flags") & IS_OPEN) == (name not in WAYS)
    if name in WAYS:
        assert (wait.kind, wait.object[0]) == WAYS[name][:2]
        assert {each.tid for each in wakes_of(records, wait)} == {int(waker)}


def test_a_wait_that_lasts_throughout_in_a_process_that_is_stuck(work, program):
    work.machine.require_kernel("ptrace")
    with Process(work, program, "mutex", env={"HOLD": "1"}, preexec_fn=allow_attaching) as target:
        target.expect("holding")
        threads = target.threads()
        with Attachment(work, target, "--waits", "1us") as attachment:
            attachment.await_start()
            for tid in threads:  # each goes back to its wait only once it gets a CPU
                target.await_sleep(tid)
            attachment.detach()
        target.ask("", answer=None)
        target.finish()
    assert {row["kind"] for row in work.table("--waits") if row["unfinished"] == "1"} == {
        "lock", "pipe"}


@pytest.mark.parametrize("limit, status", [("TIMEOUT", -15), ("DURATION", 0)])
def test_a_wait_that_outlasts_a_time_limit(work, limit, status):
    work.machine.require_kernel("sleep of its own")
    work.profile("sleep", 1, WAITS="1ms", status=status, **{limit: "700ms"})
    [wait] = [each for each in read_records(work.recording) if each.kind == "sleep"]
    assert wait.number("flags") & IS_OPEN and wait.start < 700e6 <= wait.end


@pytest.mark.parametrize("format, port, waited_ns, waker", [
    ("text", 44926, 13388271, 8137), ("binary", 60240, 10897247, 8163)])
def test_the_first_version_stays_readable(work, format, port, waited_ns, waker):
    rows = work.table(ROOT / "tests/data/waits-1" / format, "--waits")
    assert [(row["object"], int(row["total_ns"]), int(row["ended_by_tid"])) for row in rows
            if row["kind"] == "socket"] == [(f"tcp 127.0.0.1:{port}", waited_ns, waker)]


def rows_ended_by(work, waiter, waker):
    return [row for row in work.table("--waits", "--tid", waiter) if row["ended_by_tid"] == waker]


@pytest.mark.parametrize("name, peer", [("ipv6", "[::1]"), ("ipv6-mapped", "127.0.0.1")])
def test_a_wait_over_ipv6(work, program, name, peer):
    if not HAS_IPV6_LOOPBACK:
        pytest.skip("there is no IPv6 loopback address")
    _, waiter, waker = work.profile(program, name, WAITS="1ms").stdout.split()
    [row] = rows_ended_by(work, waiter, waker)
    assert row["object"].rpartition(":")[0] == f"tcp {peer}"


def test_a_wait_that_is_analyzed_after_attaching(work, program):
    work.machine.require_kernel("ptrace")
    with Process(work, program, "mutex", "condition", env={"HOLD": "1"},
                 preexec_fn=allow_attaching) as target:
        target.expect("holding")
        with Attachment(work, target, "--waits", "1ms") as attachment:
            attachment.await_start()
            ids = []
            for _ in range(2):
                target.ask("", answer=None)
                ids.append(target.read_line().split()[1:])
                if len(ids) == 1:
                    target.expect("holding")
            attachment.detach()
        target.finish()
    assert "lock" in {row["kind"] for row in work.table("--waits", "--tid", ids[0][0])}
    [row] = rows_ended_by(work, *ids[1])
    assert (row["kind"], row["object"]) == ("condition", "condition")


def test_a_wait_that_is_kept_with_its_call(work, program):
    work.machine.require_kernel("robust futexes")
    _, waiter, waker = work.tool("record", "--waits", "1ms", "--keep", "run_waiter>1ms", "-e",
                                 "^run_waiter$", "--", program, "mutex").stdout.split()
    [row] = rows_ended_by(work, waiter, waker)
    assert (row["kind"], row["object"]) == ("lock", "mutex")
    [call] = work.table("--slowest", 1, "--function", "^run_waiter$")
    assert "mutex" in call["path"]


def test_a_wait_that_has_no_socket_diagnostics(work, program):
    work.machine.require_kernel("seccomp")
    filtered = work.compile(work.write("filtered.c", """
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(int count, char **words)
        {
            struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
            return execv(words[1], words + 1);
        }"""))
    printed = work.run(filtered, work.build / "record", "--waits", "1ms", "--", program, "unix",
                       "pair", "mutex").stdout
    kinds = [row["kind"] for _, *ids in map(str.split, printed.splitlines())
             for row in rows_ended_by(work, *ids)]
    assert kinds == ["lock", "socket", "socket"]
    notes = work.tool("analyze", "--waits").stderr
    assert "peers of Unix sockets" in notes


def record_with_schedstat(work, text, *command):
    work.machine.require_kernel("scheduler of its own")
    # The first thread's file decides.
    hidden = 'mount --bind "$0" /proc/$$/task/$$/schedstat && exec "$@"'
    env = work.collector_env("", WAITS="50us")
    del env["RECORD_CONF"]
    return work.run("unshare", "--mount", "sh", "-c", hidden, work.write("counts", text), "env",
                    *(f"{name}={env[name]}" for name in env), *command).stdout.splitlines()


@needs_root
def test_a_wait_that_is_in_a_process_too_new_to_have_times(work):
    record_with_schedstat(work, "0 0 1\n", "sleep", "0.01")
    assert "estimate" not in work.tool("analyze", "--waits").stderr


@needs_root
def test_a_wait_that_has_no_schedstat(work):
    printed = record_with_schedstat(work, "0 0 0\n", work.compile("waits_cpu.c"))
    assert "run queue is an estimate" in work.tool("analyze", "--waits").stderr
    records = read_records(work.recording)
    assert len(printed) == 3
    for tid, queued, _, _ in (map(int, line.split()) for line in printed):
        assert sum(each.number("queued") for each in of(records, "run", tid)) >= 0.7 * queued


def open_waits(work, tid):
    return [row for row in work.table("--waits", "--tid", tid) if row["unfinished"] != "0"]


@pytest.mark.parametrize("signal, options", [
    (9, []), (2, ["--format", "stats"]), (9, ["--keep", "hang>1s", "-e", "^hang$"])])
def test_a_wait_that_is_open_when_a_signal_kills(work, signal, options):
    work.machine.require_kernel("signal that kills at once")
    printed = work.tool("record", "--waits", "1ms", *options, "--", work.compile("hung.c"), signal,
                        status=128 + signal).stdout
    rows = {way: open_waits(work, tid) for way, tid in map(str.split, printed.splitlines())}
    assert rows.pop("ended") == rows.pop("spin") == []
    assert {way: (row["object"], row["idle"]) for way, [row] in rows.items()} == {
        "lock": ("held", "no"), "read": ("a pipe", "no"), "poll": ("any descriptor", "yes"),
        "join": ("a thread's end", "no")}
    assert all(int(row["total_ns"]) > 100e6 for [row] in rows.values())
    assert "was killed have no stack" in work.tool("analyze", "--waits").stderr


def test_a_wait_that_is_for_an_openmp_critical_section(work):
    work.machine.require_kernel("libgomp")
    program = work.compile(work.write("critical.c", """
        #include <unistd.h>
        int main(void)
        {
        #pragma omp parallel num_threads(3)
            for (int i = 0; i < 3; i++) {
        #pragma omp critical(section)
                usleep(20000);
            }
        }"""), "-fopenmp")
    work.tool("record", "--waits", "1ms", "--", program, env={"OMP_WAIT_POLICY": "passive"})
    rows = [row for row in work.table("--waits") if "section" in row["object"]]
    assert rows and {row["kind"] for row in rows} <= {"lock", "futex"}
    assert {row["idle"] for row in rows} == {"no"}


def test_the_first_waits_in_a_ledger_stay_readable(work):
    rows = work.table(ROOT / "tests/data/killed-1", "--waits")
    assert {row["kind"] for row in rows if row["unfinished"] != "0"} == {"futex", "pipe", "poll"}
