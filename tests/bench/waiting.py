"""What recording waits costs."""

import os
import re
from contextlib import ExitStack

from measuring import Samples, heading, redis_server, row


def recorder(bench, threshold, folder="record.data"):
    return [bench.build / "record", "--no-report", "-o", folder, "--waits", threshold, "--"]


def steps(bench):
    program = bench.compile("waiting.c")
    for title, way, count, threshold in [
            ("A lock that is free", "lock", 2_000_000, "50us"),
            ("A read or write, beyond a bare system call", "pipe", 120_000, "50us"),
            ("A futex call that wakes nobody, likewise", "futex", 150_000, "50us"),
            ("An epoll_wait, likewise", "epoll", 100_000, "50us"),
            ("A poll, likewise", "poll", 100_000, "50us"),
            ("A select, likewise", "select", 100_000, "50us"),
            ("An fcntl or a close, likewise", "close", 100_000, "50us"),
            ("A wait that is too short, and its wake-up", "turn", 10_000, "50us"),
            ("A wait and its wake-up, both recorded", "turn", 10_000, "100ns"),
            ("The CPU time of a wait of 1 ms", "sleep-awake", 200, "50us"),
            ("The same, if the CPU halts meanwhile", "sleep", 200, "50us")]:
        def step(*prefix, command=(program, way, count)):
            return lambda: float(bench.run([*prefix, *command]))

        times = bench.interleave({"untraced": step(),
                                  f"--waits {threshold}": step(*recorder(bench, threshold))},
                                 3 * bench.rounds)
        heading(title, "ns")
        base = times["untraced"]
        for name, samples in times.items():
            row(name, samples, "" if samples is base else
                f"{samples.least - base.least:+.1f}, in the median "
                f"{samples.median - base.median:+.1f}")


def throughput(bench):
    server_cpu, client_cpu = sorted(os.sched_getaffinity(0))[:2]

    def load(port):
        command = ["taskset", "-c", client_cpu, "redis-benchmark", "-h", "127.0.0.1", "-p", port,
                   "-t", "set", "--csv", "-n", 20_000]
        return lambda: 1e6 / float(re.search(r'"SET","([\d.]+)"', bench.run(command))[1])

    prefixes = {"untraced": [], "untraced again: the noise": [],
                "--waits 50us": recorder(bench, "50us", "redis.waits")}
    with ExitStack() as servers:
        ports = {name: servers.enter_context(
            redis_server(bench, [*prefix, "taskset", "-c", server_cpu]))
            for name, prefix in prefixes.items()}
        times = bench.interleave({name: load(port) for name, port in ports.items()},
                                 4 * bench.rounds, clears=False)
    heading("redis SETs, one at a time", "us a request")
    base = times["untraced"]
    for name, samples in times.items():
        kept = Samples([plain / each for plain, each in zip(base.values, samples.values)])
        row(name, samples, "" if samples is base else
            f"{100 * (kept.median - 1):+.1f}% throughput (median of the rounds)")


def waits(bench):
    steps(bench)
    throughput(bench)
