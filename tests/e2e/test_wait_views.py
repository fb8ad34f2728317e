"""What analyze makes of waits, on handmade recordings."""

import gzip
import random
import struct

import pytest
from exporting import ask_firefox_profiler, export, read_firefox_functions, read_trace
from handmade_waits import (FILE, FUTEX, MS, OPEN, OTHER_END, POLLS_ONE, SLEEP, SOCKET, TIMED_OUT,
                            VAGUE, call, lock, path_of, run, slowest_path, wait, wake, write_waits)

LOCK = "a lock used by [put]"


def write_contention(work, **begin):
    write_waits(work, {
        10: [call("handle", 10, 20), wait(11, 19, lock(), queued=1)],
        11: [wait(0, 9, SLEEP, "loop"), call("rebuild", 9, 18), wake(18, lock()),
             wait(19, 99, SLEEP, "loop")]}, **begin)


def wakers(work):
    return {int(row["total_ns"]) // MS: row["ended_by_tid"] for row in work.table("--waits")}


def test_a_path_goes_to_the_holder_of_a_lock(work):
    write_contention(work)
    text = work.tool("analyze", "--slowest", "1").stdout.splitlines()
    assert text[-4:] == [
        f"           path     waited 8.00 ms for {LOCK}, in [get], while",
        "                      thread 11 ran rebuild 7.00 ms",
        "                      it was woken but waited 1.00 ms for a CPU",
        "                    ran handle 2.00 ms"]
    assert slowest_path(work, "handle", "--tid", "10") == slowest_path(work)
    assert slowest_path(work, "rebuild") == [""]


@pytest.mark.parametrize("again, is_retry", [(410.1, True), (430, True), (500, False)])
def test_a_wait_that_a_timer_broke_goes_to_the_holder_too(work, again, is_retry):
    write_waits(work, {
        10: [call("handle", 10, 610), wait(10, 410, lock(), flags=TIMED_OUT),
             wait(410, 410.1, lock(2), "loop>retry"), wait(again, 610, lock())],
        11: [call("rebuild", 0, 610), wake(610, lock())]})
    longest = slowest_path(work)[0]
    assert ("thread 11 ran rebuild" in longest) == is_retry, longest


def test_a_lock_is_divided_among_its_holders(work):
    write_waits(work, {
        10: [call("handle", 10, 20), wait(10, 20, lock())],
        11: [call("first", 0, 16), wake(16, lock())],
        12: [call("before", 0, 9), wait(9, 16, lock(), "loop>put"), call("second", 16, 20),
             wake(20, lock())]})
    assert slowest_path(work)[1:] == ["  thread 11 ran first 6.00 ms",
                                      "  thread 12 ran second 4.00 ms"]


def test_a_holder_is_not_blamed_for_the_time_before_it_had_the_lock(work):
    write_waits(work, {
        10: [call("handle", 10, 20), wait(10, 20, lock())],
        11: [call("first", 0, 16), wake(16, lock())],
        12: [call("innocent", 0, 16), call("second", 16, 20), wake(20, lock())]})
    assert "innocent" not in str(slowest_path(work))


def test_a_chain_leads_through_processes_to_a_file(work):
    write_waits(work, {
        10: [call("handle", 10, 20), wait(10, 20, SOCKET)],
        20: [wait(5, 20, lock()), wake(20, SOCKET)],
        21: [wait(1, 20, FILE, "loop>flush"), wake(20, lock())]})
    assert slowest_path(work) == [
        "waited 10.0 ms for 127.0.0.1:5432 in [get], while process app (20) waited 10.0 ms for "
        f"{LOCK}, in [get], while thread 21 waited 10.0 ms for /data/a log in [flush]"]


@pytest.mark.parametrize("flags, ending", [
    (0, "who ended it is not known"), (TIMED_OUT, "it timed out"), (OPEN, "it had not ended")])
def test_no_waker_is_guessed(work, flags, ending):
    write_waits(work, {
        10: [call("handle", 10, 20), wait(10, 20, SOCKET, flags=flags)],
        11: [wake(9, SOCKET), wake(19, OTHER_END), wake(21, SOCKET),
             *([wake(15, SOCKET)] if flags else [])]})
    assert slowest_path(work) == [f"waited 10.0 ms for 127.0.0.1:5432 in [get]; {ending}"]
    [row] = work.table("--waits")
    assert (row["ended_by"], int(row["no_waker_ns"])) == ("", 10 * MS)


def test_a_waker_that_is_not_certain_is_marked(work):
    write_waits(work, {10: [call("handle", 10, 20), wait(10, 20, SOCKET, flags=VAGUE)],
                       11: [wake(20, SOCKET)]})
    assert slowest_path(work)[0].endswith(
        "while probably thread 11 ran 10.0 ms and let go in [put]")


def test_a_futex_wakes_the_longest_waiting_and_only_as_many_as_it_says(work):
    write_waits(work, {
        10: [wait(1, 31, FUTEX)], 11: [wait(2, 30, FUTEX, "loop>flush")],
        12: [wait(3, 29, FUTEX, "loop>retry", flags=TIMED_OUT)],
        13: [wake(20, FUTEX)], 14: [wake(21, FUTEX)], 15: [wait(0, 40, FUTEX, "put", queued=25)]})
    assert wakers(work) == {30: "13", 28: "14", 26: "", 40: ""}


def test_a_write_that_still_returns_is_not_the_next_answer(work):
    write_waits(work, {10: [wait(10, 20, SOCKET)], 11: [wake(9, SOCKET, end=11)],
                       12: [wake(18, SOCKET)], 13: [wake(19, SOCKET)]})
    assert wakers(work) == {10: "12"}


@pytest.mark.parametrize("end, ending", [
    (20, "while thread 11 ran rebuild 10.0 ms"), (15, "; it timed out")], ids=["tries", "period"])
def test_timed_waits_go_to_the_thread_that_ends_the_last_try(work, end, ending):
    write_waits(work, {
        10: [call("handle", 10, end), wait(10, 15, FUTEX, flags=TIMED_OUT), wait(15, 20, FUTEX)],
        11: [call("rebuild", 5, 20), wake(20, FUTEX)]})
    assert slowest_path(work)[0].endswith(ending)


def test_samples_divide_the_time_that_no_call_has(work):
    write_waits(work, {10: [call("handle", 10, 20), wait(10, 20, lock())], 11: [wake(20, lock())]},
                [(5, 11, "retry"), *((11 + i, 11, "loop>flush") for i in range(4)),
                 (17, 11, "loop>put"), (18, 12, "retry")])
    assert slowest_path(work)[0].endswith("thread 11 ran [flush] about 8.00 ms")


@pytest.mark.parametrize("rival_cpu, fields, ending", [
    (1, {}, "a CPU in handle, while thread 11 ran compress 8.00 ms"),
    (2, {}, "a CPU in handle; probably something outside the recorded threads had it"),
    (1, {"throttled": 8}, "the CPU quota in handle"),
])
def test_who_had_the_cpu_of_a_preempted_call(work, rival_cpu, fields, ending):
    write_waits(work, {
        10: [call("handle", 11, 20), run(10, 20, running=2, queued=8, ivcsw=1, **fields)],
        11: [call("compress", 11, 20), run(11, 20, rival_cpu, running=9)]})
    assert slowest_path(work) == [f"waited 8.00 ms for {ending}", "ran handle 1.00 ms"]
    [row] = work.table("--waits")
    assert (row["kind"], row["function"], int(row["queued_ns"])) == ("cpu", "handle", 8 * MS)


def test_a_rival_that_was_preempted_too_has_the_cpu_whenever_the_call_has_not(work):
    write_waits(work, {
        10: [run(0, 10, running=5, queued=5, ivcsw=1), run(10, 20, running=5, queued=5, ivcsw=1),
             call("handle", 14, 20)],
        11: [call("compress", 0, 20), run(0, 20, running=10, queued=10, ivcsw=2)]})
    assert slowest_path(work)[0].endswith("while thread 11 ran compress 5.00 ms")


def test_the_delay_after_a_wake_up_is_not_also_a_preemption(work):
    write_waits(work, {10: [wait(10, 20, lock()), run(9, 21, running=2, queued=3, ivcsw=1)],
                       11: [wake(17, lock())]})
    assert [(row["kind"], int(row["queued_ns"])) for row in work.table("--waits")] == [
        ("lock", 3 * MS)]


def queued_by_kind(work):
    return {row["kind"]: pytest.approx(int(row["queued_ns"]) / MS, abs=0.002)
            for row in work.table("--waits")}


def test_a_wake_up_takes_no_longer_than_the_kernel_counts(work):
    write_waits(work, {10: [wait(10, 20, lock()), run(9, 21, running=2, queued=1)],
                       11: [wake(17, lock())]})
    assert queued_by_kind(work) == {"lock": 1}


@pytest.mark.parametrize("last_ms, fields, expected", [
    (2, {"running": 3, "queued": 0.4}, {"socket": 0.76, "file": 0.04}),
    (6, {"running": 3, "queued": 4.4}, {"socket": 0.76, "file": 4.04}),
    (2, {"running": 1, "queued": 2.4, "ivcsw": 1}, {"socket": 0.76, "file": 0.04, "cpu": 2}),
])
def test_waits_of_one_stretch_share_its_usual_wake_ups_but_not_a_delay(work, last_ms, fields,
                                                                       expected):
    write_waits(work, {10: [
        *(wait(5 * i, 5 * i + 5, SOCKET) for i in range(19)), wait(95, 95 + last_ms, FILE),
        run(0, 50, queued=0.4, vcsw=10), run(50, 98 + last_ms, vcsw=10, **fields),
        call("handle", 0, 110)]})
    assert queued_by_kind(work) == expected


def test_paths_add_up_whatever_the_records_say(work):
    chance = random.Random(1)
    things = [lock(1), lock(2), FUTEX, SOCKET, SLEEP, FILE]

    def anything():
        start, length = chance.uniform(0, 100), chance.expovariate(1)
        return chance.choice([
            wait(start, start + length, chance.choice(things)),
            wait(start, start + length, chance.choice(things), queued=chance.expovariate(2)),
            wake(start, chance.choice(things), end=start + length),
            run(start, start + length, running=length / 2, queued=chance.random(), ivcsw=1,
                majflt=1),
            call("handle", start, start + 5 * length)])

    write_waits(work, {tid: [anything() for _ in range(300)] for tid in (10, 11, 12, 20, 21)})
    rows = work.table("--slowest", "999")
    assert len(rows) > 200 and sum(len(path_of(row)) > 2 for row in rows) > 50


def test_the_table_sets_idle_threads_apart(work):
    write_contention(work)
    rows = work.table("--waits")
    assert [list(row.values())[:9] + [row["idle"]] for row in rows] == [
        ["lock", LOCK, "[get]", "1", *[str(8 * MS)] * 4, "[put]", "no"],
        ["sleep", "", "[loop]", "2", *(str(ms * MS) for ms in (89, 9, 80, 80)), "", "yes"]]
    assert ",".join(rows[0]).startswith(
        "kind,object,function,count,total_ns,p50_ns,p99_ns,max_ns,ended_by")
    text = work.tool("analyze", "--source", "waits").stdout
    assert text.startswith("1 wait: 7.00 ms blocked, 1.00 ms on the run queue\n")
    assert "\n2 waits of idle threads, for work: 89.0 ms blocked" in text
    for options, totals in [(["--tid", "11"], [89]), (["--function", "get"], [8]),
                            (["--during", "12ms..13ms"], [8]), (["--from", "50ms"], [80])]:
        assert [int(row["total_ns"]) // MS for row in work.table("--waits", *options)] == totals


def test_waiting_for_an_answer_or_under_a_wanted_lock_is_not_idle(work):
    rounds = range(10, 100, 10)
    write_waits(work, {
        10: [each for at in rounds for each in (
            call("ask", at, at + 6), wake(at + 0.5, OTHER_END), wait(at + 1, at + 5, SOCKET))],
        20: [each for at in rounds for each in (
            call("serve", at - 4, at + 5.5), wait(at - 4, at + 1, OTHER_END),
            wake(at + 5, SOCKET))],
        30: [wait(0, 50, lock())],
        31: [wait(0, 49, SLEEP, "retry"), wake(50, lock())]})
    assert {row["object"]: row["idle"] for row in work.table("--waits")} == {
        "127.0.0.1:5432": "no", "127.0.0.1:40000": "yes", LOCK: "no", "": "no"}


@pytest.mark.parametrize("waited, sends_at, idle", [
    (SOCKET, 0.5, "no"), (SOCKET | {"kind": "poll", "flags": POLLS_ONE}, 0.5, "no"),
    (SOCKET | {"kind": "poll"}, 0.5, "yes"), (SOCKET, 5.5, "yes")],
    ids=["read", "poll", "event-loop", "server"])
def test_a_peer_that_is_not_recorded_is_asked_by_sending(work, waited, sends_at, idle):
    write_waits(work, {10: [each for at in range(10, 100, 10) for each in (
        call("step", at, at + 6), call("send", at + sends_at, at + sends_at + 0.1),
        wait(at + 1, at + 5, waited))]})
    assert [row["idle"] for row in work.table("--waits")] == [idle]


def test_the_kernels_work_for_a_file_is_told_alike_by_the_path_and_the_finding(work):
    write_waits(work, {10: [*(call("handle", at / 10, at / 10 + 0.01) for at in range(50)),
                            call("handle", 10, 20), wait(10, 20, FILE, "flush", running=7)]})
    assert slowest_path(work) == [
        "waited 10.0 ms for /data/a log in [flush] (the kernel computed for 7.00 ms of that)"]
    assert "100% of the extra time is file I/O on /data/a log" in work.tool(
        "analyze", "--tail", "handle").stdout


def test_trees_of_waits(work):
    write_contention(work)
    done = work.tool("analyze", "--source", "waits", "--export", "folded")
    assert done.stdout == f"[loop];[get];[lock: {LOCK}] {8 * MS}\n"
    assert "89.0 ms in which idle threads waited for work is left out" in done.stderr
    assert f"[loop];[sleep] {89 * MS}\n" in export(work, "folded", "--source", "waits", "--idle")
    assert [row["function"] for row in work.table("--source", "waits", "--tree")][:2] == [
        "[loop]", "[get]"]
    assert LOCK in export(work, "flame", "--source", "waits")
    work.tool("analyze", "--source", "waits", "--export", "pprof", "-o", "out")
    assert b"delay" in gzip.decompress((work.path / "out/profile.pb.gz").read_bytes())
    assert "--idle goes with" in work.tool("analyze", "--idle", status=2).stderr


def test_chrome_reads_states_inside_calls_and_arrows(work):
    write_contention(work)
    trace = read_trace(work)
    [handle] = trace["threads"][0]["roots"]
    [waited] = handle["children"]
    assert (waited["name"], waited["args"], waited["children"][0]["name"]) == (
        LOCK, {"function": "[get]", "ended_by": "thread 11 in [put]"}, "runnable")
    assert trace["flows"] == [[{"name": "wake 10", "tid": 11}, {"name": "woken", "tid": 10}]]


def test_the_firefox_profiler_leads_from_a_wait_to_its_waker(work):
    write_contention(work)
    assert read_firefox_functions(work, 2) == [{"handle": (10_000, 10_000)},
                                               {"rebuild": (9000, 9000)}]
    threads = [each["flatMarkers"] for each in ask_firefox_profiler(work, 2, "markers", "--list")]
    # Its times count from the first sample, at 9 ms.
    assert [{(each["name"], each["category"], each["start"] + 9, each.get("duration"))
             for each in markers} for markers in threads] == [
        {("Blocked", "Blocked", 11, 7), ("Runnable", "Runnable", 18, 1),
         ("IPCIn", "Wake-up", 18, 1)},
        {("Blocked", "Blocked", 0, 9), ("Blocked", "Blocked", 19, 80),
         ("Wake", "Wake-up", 18, None), ("IPCOut", "Wake-up", 18, 1)}]
    data = [each["data"] for markers in threads for each in markers]
    assert [(each["sendTid"], each["recvTid"]) for each in data if "sendTid" in each] == [
        (11, 10)] * 2
    first, second = (each["flow"] for each in data if "flow" in each)
    assert first == second


def test_a_quota_holds_back_a_thread_that_is_woken(work):
    write_waits(work, {10: [call("handle", 10, 20), wait(10, 20, SLEEP, queued=8),
                            run(10, 20, throttled=7, vcsw=1)]})
    assert "woken but waited 8.00 ms for the CPU quota" in slowest_path(work)[0]


@pytest.mark.parametrize("blocks, path", [(1, "waited 9.00 ms for something unseen"), (0, "")])
def test_time_that_nothing_explains_is_a_wait_if_the_thread_blocked(work, blocks, path):
    write_waits(work, {10: [call("handle", 10, 20), run(10, 20, running=1, vcsw=blocks)]})
    assert slowest_path(work)[0].split(",")[0] == path


def test_what_is_missing_is_said(work):
    write_contention(work, lacks=1, unwatched=2)
    with open(work.recording / "record.10", "a") as file:
        file.write("7 wait 1 2 id=x\n7 later 1 2\n")
    notes = work.tool("analyze", "--waits").stderr
    for part in "run queue is an estimate", "2 system call instructions", "1 damaged line of":
        assert part in notes


def test_a_recording_without_waits(work):
    work.write("record.data/record.1", "0 f 1 2 1\n")
    assert "record with --waits" in work.tool("analyze", "--waits", status=1).stderr
    assert work.table("--slowest", "1")[0]["path_running_ns"] == ""


@pytest.mark.parametrize("depth, status", [(0, 0), (9, 1)])
def test_binary_records(work, depth, status):
    payload = struct.pack("<QQQQIIQQQIIIIHHHH8s", 5, 9, 1, 2, 10, 0, 0, 1, 0, 0, 0, 0, 0, 6, 0,
                          depth, 4, b"/log")
    work.write("record.data/record.1", struct.pack("<QQ", 1 << 1 | 1 << 32,
                                                   6 << 1 | 12 << 8 | 1 << 32) + payload)
    done = work.tool("analyze", "--dump", status=status)
    if status:
        assert "a record of waits is damaged" in done.stderr
    else:
        assert done.stdout == "7 wait 5 9 kind=file object=file scope=1 id=2 queued=1 name=/log\n"
        [row] = work.table("--waits")
        assert (row["object"], row["total_ns"]) == ("/log", "4")
