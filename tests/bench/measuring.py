"""Runs contenders in turn, so that a change in the machine's mood falls on all alike."""

import os
import re
import shutil
import socket
import statistics
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Bench:
    def __init__(self, build, folder, rounds):
        self.build = build
        self.folder = folder
        self.rounds = rounds
        self.end_round = lambda: None  # where another build may take its turn

    def compile(self, source):
        program = self.folder / Path(source).stem
        if not program.exists():
            subprocess.run(["gcc", "-O2", "-pthread", HERE / source, "-o", program], check=True)
        return program

    def clear(self):
        for name in ("record.data", "uftrace.data", "uftrace.data.old"):
            shutil.rmtree(self.folder / name, ignore_errors=True)

    def traced(self, configuration, **variables):
        """The variables that trace with this text."""
        path = self.folder / f"{abs(hash(configuration))}.conf"
        path.write_text(configuration)
        return {"LD_PRELOAD": str(self.build / "librecord.so"), "RECORD_CONF": str(path),
                **{f"RECORD_{name}": str(value) for name, value in variables.items()}}

    def run(self, command, variables=None):
        return subprocess.run([str(word) for word in command], cwd=self.folder, check=True,
                              env=os.environ | (variables or {}), capture_output=True,
                              text=True).stdout

    def seconds(self, command, variables=None):
        start = time.perf_counter()
        self.run(command, variables)
        return time.perf_counter() - start

    def interleave(self, contenders, rounds=None, clears=True, is_idle=True, summarize=None):
        """Calls each function of the dictionary several times, and returns its Samples.

        Other builds have their rounds in between, if the benchmark leaves the CPUs idle meanwhile.
        """
        samples = {name: [] for name in contenders}
        for _ in range(rounds or self.rounds):
            for name, measure in contenders.items():
                if clears:
                    self.clear()
                samples[name].append(measure())
            if is_idle:
                self.end_round()
        return {name: (summarize or Samples)(values) for name, values in samples.items()}


class Samples:
    def __init__(self, values):
        self.values = values
        self.least = min(values)
        self.median = statistics.median(values)

    def beyond(self, base):
        return Samples([value - base.least for value in self.values])


def uftrace(*patterns):
    return ["uftrace", "record", "--no-libcall", "--no-event", "--no-pager",
            *(word for pattern in patterns for word in ("-P", pattern))]


@contextmanager
def redis_server(bench, prefix=()):
    """Yields its port, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*prefix, "/usr/bin/redis-server", "--bind", "127.0.0.1", "--port", port,
               "--save", ""]
    with subprocess.Popen(map(str, command), cwd=bench.folder, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(200):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield port
            bench.run(["redis-cli", "-h", "127.0.0.1", "-p", port, "shutdown", "nosave"])
            server.wait(60)
        finally:
            server.kill()


def redis_sets(bench, title, tracers, pipeline):
    """Prints what each tracer, a prefix for the command, costs redis. Returns the untraced Samples.

    The server shares its CPU with nothing, and `record` shares the client's. The rounds are short
    and many, since the machine's speed changes within a second.
    """
    server_cpu, client_cpu = sorted(os.sched_getaffinity(0))[:2]
    requests = 8000 * pipeline

    def load(port):
        facts = bench.run(["redis-cli", "-h", "127.0.0.1", "-p", port, "info", "server"])
        counts = Path("/proc", re.search(r"process_id:(\d+)", facts)[1], "schedstat")

        def measure():
            before_ns = int(counts.read_text().split()[0])
            printed = bench.run(["taskset", "-c", client_cpu, "redis-benchmark", "-h", "127.0.0.1",
                                 "-p", port, "-t", "set", "--csv", "-n", requests, "-P", pipeline])
            return (1e6 / float(re.search(r'"SET","([\d.]+)"', printed)[1]),
                    (int(counts.read_text().split()[0]) - before_ns) / requests)
        return measure

    tracers = {"untraced": [], "untraced again: the noise": [], **tracers}
    with ExitStack() as servers:
        loads = {name: load(servers.enter_context(redis_server(
            bench, ["taskset", "-c", client_cpu, *tracer, "taskset", "-c", server_cpu])))
            for name, tracer in tracers.items()}
        rounds = bench.interleave(loads, 24 * bench.rounds, clears=False, summarize=list)
    heading(title, "us a request")
    for name, each in rounds.items():
        time_ratio, cpu_ratio = (
            statistics.median(own[i] / plain[i] for own, plain in zip(each, rounds["untraced"]))
            for i in range(2))
        row(name, Samples([us for us, _ in each]), "" if name == "untraced" else
            f"{100 * (1 / time_ratio - 1):+.1f}% throughput, {100 * (cpu_ratio - 1):+.1f}% of the "
            "server's CPU time (medians)")
    return Samples([us for us, _ in rounds["untraced"]])


class Printer:
    def heading(self, title, unit):
        print(f"\n{title:<44}{'least':>10}{'median':>10}  {unit}")

    def row(self, name, samples, remark):
        print(f"  {name:<42}{samples.least:>10.2f}{samples.median:>10.2f}  {remark}", flush=True)

    def note(self, text):
        print(text, flush=True)


class Output(threading.local):
    current = Printer()


output = Output()


def heading(title, unit):
    output.current.heading(title, unit)


def row(name, samples, remark=""):
    output.current.row(name, samples, remark)


def note(text):
    output.current.note(text)
