"""Branch records: RECORD_BRANCHES."""

import errno
import struct

CAUSES = {
    **dict.fromkeys([errno.ENOENT, errno.ENODEV, errno.ENOSYS], "has no performance counters"),
    **dict.fromkeys([errno.EOPNOTSUPP, errno.EINVAL], "has no LBR or BRBE"),
    **dict.fromkeys([errno.EACCES, errno.EPERM], "perf_event_open is forbidden"),
}
SOURCE = """\
    #include <sys/wait.h>
    #include <unistd.h>
    static volatile int sink;
    __attribute__((noipa)) int last(int n) { return sink += n; }
    __attribute__((noipa)) int second(int n) { return last(n + 1); }
    __attribute__((noipa)) int first(int n) { return second(n + 1); }
    int main(void)
    {
        for (int i = 0; i < 1000; i++)
            first(i);
        if (fork() == 0)
            _exit(last(0) < 0);
        for (int i = 0; i < 30; i++)
            last(i);
        return wait(0) < 0;
    }
"""


def test_calls_are_exact_whatever_the_limits(work):
    program = work.compile(work.write("app.c", SOURCE), "-g")
    work.trace("first\nsecond\nlast", program, BRANCHES="calls", FUNC_LIMIT=1)
    edges = {(row["kind"], row["from_function"], row["to_function"],
              row["to_line" if row["kind"] == "return" else "from_line"]): int(row["count"])
             for row in work.table("--source", "branches", "--function", "^(first|second|last)$")}
    assert edges == {
        ("call", "main", "first", "10"): 1000, ("tail call", "first", "second", "6"): 1000,
        ("tail call", "second", "last", "5"): 1000, ("return", "last", "main", "10"): 1000,
        ("call", "main", "last", "12"): 1, ("return", "last", "main", "12"): 1,
        ("call", "main", "last", "14"): 30, ("return", "last", "main", "14"): 30}
    folded = work.tool("analyze", "--source", "branches", "--export", "folded").stdout
    assert "main;last 31\n" in folded
    assert "whole processes" in work.tool(
        "analyze", "--source", "branches", "--tid", 1, status=1).stderr


def assert_absence_explained(work, done, error):
    [message] = done.stderr.splitlines()
    assert "no hardware branch records: " in message and "RECORD_BRANCHES=calls" in message
    assert CAUSES[error] in message
    assert not list(work.recording.glob("branches.*"))


def test_the_hardware_is_used_or_its_absence_explained(work, perf_error):
    done = work.profile(work.compile("sampled_work.c"), "children", 20, BRANCHES="any,u")
    if error := perf_error("branches"):
        assert_absence_explained(work, done, error)
    else:
        assert done.stderr == ""
        assert work.table("--source", "branches")[0]["from_function"] == "heavy"


def test_a_software_event_goes_through_the_ring_and_the_reader(work, perf_error):
    work.machine.require_kernel("perf events")
    done = work.profile(work.compile("sampled_work.c"), "threads", 100, BRANCHES="none")
    if error := perf_error("clock"):
        assert_absence_explained(work, done, error)
    else:
        assert done.stderr == ""
        report = work.tool("analyze", "--source", "branches")
        assert int(report.stdout.split()[0].replace(",", "")) > 50 and report.stderr == ""


def test_a_ring_drops_the_oldest_samples(work, perf_error):
    work.machine.require_kernel("perf events")
    done = work.tool("record", "--no-report", "--branches", "none", "--ring", "1M", "--",
                     work.compile("sampled_work.c"), "threads", 600)
    if error := perf_error("clock"):
        assert_absence_explained(work, done, error)
    else:
        assert len(list(work.recording.glob("branches.*"))) == 2
        [note] = work.tool("analyze", "--source", "branches").stderr.splitlines()
        assert "--ring has dropped branch samples from before" in note


def test_the_report_ranks_by_count_and_by_mispredictions(work):
    program = work.compile(work.write("app.c", SOURCE), "-g", "-no-pie")
    work.profile(program, BRANCHES="calls")
    at = {line.split()[2]: int(line.split()[0], 16)
          for line in work.run("nm", "--defined-only", program).stdout.splitlines()}
    branches = [(at["first"], at["second"], 4, 2)] * 3 + [(at["second"], at["last"], 30, 1),
                                                          (at["second"], at["last"], 10, 2)]
    sample = struct.pack("<2IQ2I", 4, 24 + 24 * len(branches), 1000, 1, 0) + b"".join(
        struct.pack("<2Q2I", *branch) for branch in branches)
    header = min(work.recording.glob("branches.*")).read_bytes()[:64]
    (work.recording / "branches.99").write_bytes(header + 10 * sample)

    rows = [row for row in work.table("--source", "branches") if row["kind"] == "branch"]
    assert [[row[key] for key in ("from_function", "from_line", "count", "mispredicted",
                                  "mean_cycles")] for row in rows] == [
        ["first", "6", "30", "0", "4.0"], ["second", "5", "20", "10", "20.0"]]
    report = work.tool("analyze", "--source", "branches").stdout
    worst = report.split("most mispredicted branches\n")[1].split("\n")[1]
    assert worst.split() == ["20", "10", "50%", "20.0", "second", "app.c:5", "last", "app.c:4"]
