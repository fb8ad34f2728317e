"""Writes recordings with waits by hand, from docs/formats.md. Times are in ms."""

import struct

from handmade import Ledger, call_line, write_hook_list, write_thread

MS = 1_000_000
# Code in a module that cannot be found is named after the module, so these stand for functions.
PLACES = ["loop", "get", "put", "flush", "retry"]
TIMED_OUT, OPEN, QUEUED_KNOWN, VAGUE, POLLS_ONE = 2, 16, 32, 64, 128


def address(place):
    return PLACES.index(place) + 1 << 20


def record(what, start, end, stack=None, **fields):
    """`stack` is like "loop>get". Returns (end, line), as all of these do."""
    if "queued" in fields and what == "wait":
        fields["flags"] = fields.get("flags", 0) | QUEUED_KNOWN
    for key in {"queued", "running", "throttled"} & set(fields):
        fields[key] = round(fields[key] * MS)
    if stack:
        fields["stack"] = ",".join(f"{address(place):x}" for place in reversed(stack.split(">")))
    text = "".join(f" {key.replace('_', '-')}={value}" for key, value in fields.items())
    return end, f"7 {what} {round(start * MS)} {round(end * MS)}{text}\n"


def wait(start, end, thing, stack="loop>get", **fields):
    return record("wait", start, end, stack, **(thing | fields))


def wake(start, thing, stack="loop>put", end=None, **fields):
    thing = {key: value for key, value in thing.items() if key != "name"}
    return record("wake", start, end or start + 0.001, stack, **(thing | {"count": 1} | fields))


def run(start, end, cpu=1, **fields):
    return record("run", start, end, first_cpu=cpu, cpu=cpu, **fields)


def call(name, enter, leave):
    return leave, call_line(name, round(enter * MS), round(leave * MS))


def lock(number=1):
    return {"kind": "lock", "object": "futex", "scope": 10, "id": number}


FUTEX = {"kind": "futex", "object": "futex", "scope": 10, "id": 99}
SOCKET = {"kind": "socket", "object": "socket", "id": 1, "name": "127.0.0.1:5432"}
OTHER_END = {"kind": "socket", "object": "socket", "id": 2, "name": "127.0.0.1:40000"}
SLEEP = {"kind": "sleep", "flags": TIMED_OUT}
FILE = {"kind": "file", "object": "file", "id": 5, "name": "/data/a\\x20log"}


def write_waits(work, threads, samples=(), **begin):
    """`threads` maps tids to records. 10 to 19 are of process 10, 20 to 29 of process 20, and so
    on. A sample is (time, tid, stack), in process 10."""
    write_hook_list(work, [
        f"module {i} 0 {address(name):#x} {address(name):#x} {address(name) + 99:#x} "
        f"0{i} /no/{name}"
        for i, name in enumerate(PLACES, 1)])
    for tid, records in threads.items():
        pid = tid // 10 * 10
        Ledger(pid).write(work, pid)
        records = [record("begin", 0, 0, threshold=50_000, **begin), *records]
        write_thread(work, [line for _, line in sorted(records, key=lambda each: each[0])],
                     tid, pid, ledger=pid)
    journal = [struct.pack("<8sIIQ40x", b"LRJOURN", 1, 10, MS)]
    for number, (time, tid, stack) in enumerate(samples, 1):
        places = [address(place) for place in reversed(stack.split(">"))]
        journal += [struct.pack(f"<IIQII{len(places)}Q", 1, 24 + 8 * len(places), round(time * MS),
                                number, 0, *places),
                    struct.pack("<IIQIIII", 2, 32, round(time * MS), tid, number, 1, 0)]
    if samples:
        work.write("record.data/samples.3", b"".join(journal))


def path_of(row):
    """The lines of the path in a row of --slowest, whose parts must add up."""
    parts = [int(row[f"path_{state}_ns"]) for state in ("running", "queued", "blocked", "unknown")]
    assert sum(parts) == int(row["duration_ns"]), row
    return row["path"].split(" | ")


def slowest_path(work, function="handle", *options):
    [row] = work.table("--slowest", "1", "--function", f"^{function}$", *options)
    return path_of(row)
