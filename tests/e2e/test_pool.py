"""Under `record`, threads write to shared memory, and `record` writes the files.

KILLS=100 in the environment makes test_random_kills kill that often.
"""

import os
import random
import re
import select
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import TIME_LIMIT_S, Workspace
from skips import needs_root

FORMATS = ["text", "binary"]
LOSS = "record could not write the last calls"
EPOCH_MS = 140
NOBODY = 65534


@pytest.fixture(scope="module")
def pooled(compile_once):
    return compile_once("pooled.c")


def wait_until(holds):
    deadline = time.monotonic() + TIME_LIMIT_S
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Session:
    """`record` and the program that it runs, which takes commands."""

    def __init__(self, work, command):
        self.errors = work.path / "stderr"
        with self.errors.open("w") as errors:
            self.record = subprocess.Popen(map(str, command), cwd=work.path, text=True, bufsize=1,
                                           stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                           stderr=errors)
        self.follow_program()

    def follow_program(self):
        self.pid = int(self.do("pid"))
        self.handle = os.pidfd_open(self.pid)

    def do(self, *commands):
        for command in commands:
            print(command, file=self.record.stdin)
            answer = self.record.stdout.readline()
            assert answer, f"the program died at {command}: {self.errors.read_text()}"
        return answer

    def stop_record(self):
        self.record.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.record.pid, os.WSTOPPED)

    def kill_record(self):
        self.record.kill()
        self.record.wait()

    def has_ended(self, timeout=0):
        return bool(select.select([self.handle], [], [], timeout)[0])

    def kill_program(self):
        if not self.has_ended():
            signal.pidfd_send_signal(self.handle, signal.SIGKILL)

    def end(self):
        """Returns record's status."""
        self.record.stdin.close()
        assert self.has_ended(TIME_LIMIT_S)
        return self.record.wait(TIME_LIMIT_S)

    def maps_record_file(self):
        return bool(re.search(r"/(record|calls)\.\d+$",
                              Path(f"/proc/{self.pid}/maps").read_text(), re.MULTILINE))

    def uses_mirrors(self):
        """The pool itself is one writable mapping."""
        maps = Path(f"/proc/{self.pid}/maps").read_text()
        return len(re.findall(r" rw-s .* /SYSV", maps)) > 1


@contextmanager
def started(work, *command):
    session = Session(work, command)
    try:
        yield session
    finally:
        session.kill_program()
        session.kill_record()
        os.close(session.handle)


def recording(work, program, *options, configuration="work"):
    return started(work, work.build / "record", "--no-report", "-c",
                   work.write("test.conf", configuration), *options, "--", program)


def summary(work):
    """The count of `work`, whether each of its calls is written, and analyze's notes."""
    notes = work.tool("analyze", "-m").stderr
    notes = re.sub(r"analyze: (too short to|tracing took).*\n", "", notes)
    rows = [row for row in work.table("-m") if row["function"] == "work"]
    return (int(rows[0]["count"]), rows[0]["exact"] == "yes", notes) if rows else (0, True, notes)


def assert_all_written(work, count):
    assert summary(work) == (count, True, "")


def without_times(work):
    """The lines of each record file, with the numbers that differ between runs left out."""
    def blur(line):
        if line.startswith("0 "):
            _, name, _, _, _, *values = line.split(" ")
            return name, *(re.sub("0x[0-9a-f]+", "", value) for value in values)
        return (re.sub(r"(?<=.)( cost=\d+|0x[0-9a-f]+|\d+)", "", line),)

    files = [[blur(line) for line in work.tool("analyze", "--dump", path).stdout.splitlines()]
             if path.name.startswith("calls") else list(map(blur, path.read_text().splitlines()))
             for path in [*work.recording.glob("record.*"), *work.recording.glob("calls.*")]]
    return sorted([line for line in lines if line[0][:1] not in ("", "6") and line != ("4",)]
                  for lines in files)


@pytest.mark.parametrize("record_format", FORMATS)
def test_the_files_are_those_that_the_collector_writes(work, pooled, record_format):
    configuration = ("[plain]\nfunction = work\n"
                     "[rich]\ncaller = yes\nfunction = long measure(const char *text)\n")
    commands = "calls 9000\ntext 5\nthread 5000\nchild 20\ntext 70\nexec\ncalls 3\n"
    found = []
    for variables in {}, {"RECORD_POOL": "off"}:
        shutil.rmtree(work.recording, ignore_errors=True)
        work.tool("record", "--format", record_format, "-c", work.write("test.conf", configuration),
                  "--", pooled, input=commands, env=variables)
        assert_all_written(work, 14023)
        found.append(without_times(work))
    assert len(found[0]) == 3 and found[0] == found[1]


def test_a_record_may_be_larger_than_a_chunk(work, pooled):
    configuration = ("[all]\nmax_string = 200000\nmax_value = 200000\n"
                     "function = long measure(const char *text)\n")
    with recording(work, pooled, configuration=configuration) as session:
        session.do("text 3", "text 100000", "text 4")
        assert not session.maps_record_file()
        assert session.end() == 0
    assert [call.values[-1].count("x") for call in work.calls()] == [3, 100000, 4]


def test_calls_reach_the_file_while_the_program_waits(work, pooled):
    with recording(work, pooled) as session:
        session.do("calls 3")
        wait_until(lambda: work.counts()["work"] == 3)
        assert not session.maps_record_file()


def test_an_attached_process_maps_no_record_file(work, pooled):
    with started(work, pooled) as program:
        command = [work.build / "record", "-p", str(program.pid), "-e", "^work$", "--no-args"]
        with subprocess.Popen(command, cwd=work.path, stderr=subprocess.PIPE, text=True) as record:
            assert "attached" in record.stderr.readline()
            program.do("calls 20000", "thread 5")
            maps_record_file = program.maps_record_file()
            record.terminate()
            record.communicate(timeout=TIME_LIMIT_S)
        assert not maps_record_file
        assert "SYSV" not in Path(f"/proc/{program.pid}/maps").read_text()
        assert_all_written(work, 20005)


@pytest.mark.parametrize("record_format", FORMATS)
def test_a_truncated_record_file_begins_again(work, pooled, record_format):
    with recording(work, pooled, "--format", record_format) as session:
        session.do(f"nap {EPOCH_MS}", "calls 5000")
        wait_until(lambda: summary(work)[0] == 5000)
        for path in work.recording.glob(f"*.{session.pid}"):
            os.truncate(path, 0)
        session.do("calls 7000")
        assert session.end() == 0
    assert_all_written(work, 7000)


def truncate_all(work):
    for path in work.recording.iterdir():
        os.truncate(path, 0)


def await_count(work, count):
    """`analyze` may fail while files are being put back."""
    wait_until(lambda: f"\nwork,{count}," in subprocess.run(
        [work.build / "analyze", "-m", "-c"], cwd=work.path, capture_output=True, text=True).stdout)


@pytest.mark.parametrize("options", [
    ["--format", "stats"], ["--min-duration", "1s", "--max-size", "1M", "--heap", "1"],
    ["--keep", "work>1s"]])
def test_truncating_every_file_loses_no_count(work, pooled, options):
    with recording(work, pooled, *options) as session:
        session.do("calls 5000")
        await_count(work, 5000)
        truncate_all(work)
        await_count(work, 5000)
        session.do("calls 7000", "thread 10", "child 20", "exec", "calls 1")
        assert session.end() == 0
    assert summary(work)[0] == 12031 and "too low" not in summary(work)[2]


def test_the_program_outlives_constant_truncation(work, pooled):
    with recording(work, pooled, "--sample", "999", "--heap", "1", "--waits", "1us",
                   "--max-size", "100M") as session:
        session.do("run")
        for command in ["thread 100", "child 100", "crowd 20", "text 100", "nap 5"] * 6:
            truncate_all(work)
            session.do(command)
        session.do("stop")
        assert session.end() == 0


def test_an_attached_process_outlives_truncation(work, pooled):
    with started(work, pooled) as program:
        command = [work.build / "record", "-p", str(program.pid), "-e", "^work$",
                   "--format", "stats"]
        with subprocess.Popen(command, cwd=work.path, stderr=subprocess.PIPE, text=True) as record:
            try:
                assert "attached" in record.stderr.readline()
                program.do("calls 20000")
                await_count(work, 20000)
                truncate_all(work)
                program.do("calls 5")
            finally:
                record.terminate()
                record.communicate(timeout=TIME_LIMIT_S)
    assert (summary(work)[0], summary(work)[2].count("too low")) == (20005, 0)


def test_the_emptied_ledger_of_an_ended_process_is_missed(work, pooled):
    work.tool("record", "--format", "stats", "-e", "^work$", "--", pooled, input="child 5\n")
    os.truncate(max(work.recording.glob("ledger.*")), 0)
    assert "1 ledger removed" in summary(work)[2]


@pytest.mark.parametrize("ending", ["kill", "daemon"])
def test_counts_survive_a_sigkill_again_once_record_is_gone(work, pooled, ending):
    with recording(work, pooled, "--format", "stats") as session:
        if ending == "daemon":
            session.do("detach")
            os.close(session.handle)
            session.follow_program()
            assert session.record.wait(TIME_LIMIT_S) == 0
        session.do("run")
        session.kill_record()
        wait_until(lambda: not session.uses_mirrors())
        session.do("stop")
        session.kill_program()
        session.end()
    finished = sum(struct.unpack("2q", (work.path / "finished").read_bytes()))
    assert summary(work)[0] == finished and LOSS not in summary(work)[2]


def test_a_process_saves_the_counts_of_one_that_ended_before_record_was_killed(work, pooled):
    with recording(work, pooled, "--format", "stats") as session:
        session.stop_record()
        session.do("child 500")
        session.kill_record()
        session.end()
    assert summary(work)[0] == 500 and LOSS not in summary(work)[2]


def test_a_process_without_the_pool_shares_the_session(work, pooled):
    with recording(work, pooled, "--format", "stats") as session:
        session.do("calls 5")
        variables = work.collector_env("work", FORMAT="stats", POOL="off")
        work.run(pooled, env=variables, input="calls 70\nchild 100\n")
        session.do("calls 5", "child 1000")
        assert not session.uses_mirrors()
        assert session.end() == 0
    assert summary(work)[0] == 1180 and "too low" not in summary(work)[2]


def test_record_outlives_a_truncated_session_file(work, pooled):
    with recording(work, pooled) as session:
        session.do("calls 1")
        wait_until(lambda: work.counts()["work"] == 1)
        session.stop_record()
        session.do("calls 5")
        session.kill_program()
        os.truncate(work.recording / "session", 0)
        session.record.send_signal(signal.SIGCONT)
        assert session.end() == 128 + signal.SIGKILL


@pytest.mark.parametrize("record_format", FORMATS)
@pytest.mark.parametrize("then", ["calls 0", "exec", f"nap {EPOCH_MS},calls 1"])
def test_the_program_writes_what_record_has_left(work, pooled, record_format, then):
    with recording(work, pooled, "--format", record_format) as session:
        session.do("calls 100")
        session.stop_record()
        session.do("calls 10000", "thread 5000")
        session.kill_record()
        session.do(*then.split(","))
        session.end()
    assert_all_written(work, 15100 + then.endswith("1"))


def test_calls_that_die_with_both_are_reported(work, pooled):
    with recording(work, pooled) as session:
        session.stop_record()
        session.do("calls 10")
        session.kill_program()
        session.kill_record()
        session.end()
    count, _, notes = summary(work)
    assert count == 0 and LOSS in notes


def test_a_full_pool_loses_no_count(work, pooled):
    with recording(work, pooled, "--format", "binary") as session:
        session.stop_record()
        session.do("calls 8500000")
        session.record.send_signal(signal.SIGCONT)
        assert session.end() == 0
    assert "record does not keep up" in session.errors.read_text()
    row, = work.table("-m")
    assert (row["count"], row["exact"]) == ("8500000", "no")


def test_threads_beyond_the_lanes_write_their_own_files(work, pooled):
    work.tool("record", "-c", work.write("test.conf", "work"), "--", pooled, input="crowd 1100\n")
    assert_all_written(work, 2200)


def test_a_flight_recorder_tells_of_processes_without_the_pool(work, pooled):
    done = work.tool("record", "-c", work.write("test.conf", "work"), "--keep", "work>1s", "--",
                     "sh", "-c", f"ulimit -v 2000000; {pooled}", input="calls 5\n")
    assert "--keep and --ring do not apply to them" in done.stderr
    assert summary(work)[0] == 5


@pytest.mark.parametrize("record_format", FORMATS)
def test_calls_beyond_the_budget_are_counted(work, pooled, record_format):
    with recording(work, pooled, "--format", record_format, "--max-size", "300K") as session:
        session.stop_record()
        session.do("calls 100000", "child 1000")
        session.record.send_signal(signal.SIGCONT)
        wait_until(lambda: "RECORD_MAX_SIZE" in session.errors.read_text())
        session.do("calls 100000")
        assert session.end() == 0
    count, is_exact, notes = summary(work)
    assert (count, is_exact) == (201000, False) and "fault" not in notes
    assert 150 << 10 < sum(path.stat().st_size for path in work.recording.iterdir()) <= 301 << 10
    assert [row["count"] for row in work.table() if row["function"] == "work"] == ["200000", "1000"]


def test_a_daemon_goes_on_recording(work, pooled):
    with recording(work, pooled) as session:
        session.do("calls 5", "detach", "calls 7")
        os.close(session.handle)
        session.follow_program()
        assert session.record.wait(TIME_LIMIT_S) == 0
        session.do("calls 9000")
        assert session.maps_record_file()
        session.kill_program()
        session.end()
    count, is_exact, notes = summary(work)
    assert (count, is_exact) == (9012, True) and LOSS not in notes


@needs_root
@pytest.mark.parametrize("change", [f"setuid {NOBODY}", "chroot"])
def test_the_program_may_change_its_user_or_root(work, pooled, change):
    (work.path / "jail").mkdir()
    with recording(work, pooled) as session:
        session.do("calls 5", change, "thread 5000", "calls 5000")
        wait_until(lambda: work.counts()["work"] == 10005)
        session.kill_record()
        session.do(f"nap {EPOCH_MS}", "calls 5000")
        session.end()
    assert summary(work)[0] == 15005


@needs_root
def test_a_command_that_becomes_another_user_passes_the_pool_on(build, pooled):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for file in pooled, build / "record", build / "analyze", build / "librecord.so":
            shutil.copy(file, folder)
        work = Workspace(folder, folder)
        work.tool("record", "--no-report", "-c", work.write("test.conf", "work"), "--ring", "8M",
                  "--", "setpriv", f"--reuid={NOBODY}", folder / pooled.name, input="calls 5\n")
        assert summary(work)[0] == 5 and not list(work.recording.glob("record.*"))


@pytest.mark.parametrize("seed", range(4))
def test_record_outlives_a_program_that_overwrites_the_pool(work, pooled, seed):
    with recording(work, pooled, "--format", FORMATS[seed % 2]) as session:
        session.stop_record()
        session.do("calls 20000", "thread 10", f"scribble {seed}")
        session.kill_program()
        session.record.send_signal(signal.SIGCONT)
        assert session.end() == 128 + signal.SIGKILL
    assert "overwritten" in session.errors.read_text()
    assert LOSS in work.tool("analyze", "-m", "--skip-bad").stderr


def test_killing_a_flight_recorder_loses_only_what_it_had_not_written(work, pooled):
    with recording(work, pooled, "--keep", "work>1s", "--ring", "1M") as session:
        session.do("calls 5000")
        await_count(work, 5000)
        session.do("calls 300", "nap 100")
        session.stop_record()
        session.do("calls 20")
        session.kill_record()
        session.do(f"nap {EPOCH_MS}", "calls 200000")
        session.end()
    count, is_exact, notes = summary(work)
    assert count in (205020, 205320) and not is_exact and LOSS in notes
    assert sum(path.stat().st_blocks for path in work.recording.iterdir()) * 512 <= 1 << 20


@pytest.mark.parametrize("number", range(int(os.environ.get("KILLS", 6))))
def test_random_kills(work, pooled, number):
    victim = ["program", "record", "both"][number % 3]
    with recording(work, pooled, "--format", FORMATS[number % 2]) as session:
        session.do("run")
        time.sleep(random.uniform(0, 0.06))
        if victim != "program":
            session.record.kill()
        if victim == "record":
            session.record.wait()
            time.sleep(random.uniform(0, 0.02))
            session.do("stop")
        else:
            session.kill_program()
        session.end()
    finished = struct.unpack("2q", (work.path / "finished").read_bytes())
    count, is_exact, notes = summary(work)
    # A thread may be killed between a call and noting it.
    most = sum(finished) + (0 if victim == "record" else len(finished))
    assert count <= most
    if LOSS in notes:
        assert victim == "both"
    else:
        assert is_exact and count >= sum(finished)
    shutil.rmtree(work.recording)
