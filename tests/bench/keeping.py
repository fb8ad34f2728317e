"""The flight recorder: its cost for a call and for redis, and a soak under PostgreSQL."""

import csv
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import heading, note, redis_sets, row

CALLS = 5_000_000
REDIS_FUNCTIONS = "^(readQueryFromClient|processInputBuffer|processCommand|call|setCommand)$"
REDIS_CALLS = 3 + 2 / 16  # of those for a request, in a pipeline of 16
POSTGRES_FUNCTIONS = ("^(InitPostgres|pg_parse_query|pg_plan_queries|PortalRun|ExecutorRun|"
                      "pg_sleep|WaitLatch|SearchSysCache1)$")


def recorder(bench, expression, *options):
    return [bench.build / "record", "--no-report", "--no-args", "-e", expression, *options, "--"]


def keep_calls(bench):
    """Returns the floor, in ns."""
    program = bench.compile("calls.c")

    def per_call(mode, prefix=(), variables=None):
        return lambda: float(bench.run([*prefix, program, mode, CALLS], variables).split()[0])

    times = bench.interleave({
        "untraced": per_call("one"),
        "two cycle-counter reads: the floor": per_call("counter"),
        "binary, without record": per_call("one", (), bench.traced("tiny", FORMAT="binary")),
        "--keep 'tiny>1ms'": per_call("one", recorder(bench, "^tiny$", "--keep", "tiny>1ms")),
        "--keep 'tiny>0.01%'": per_call("one", recorder(bench, "^tiny$", "--keep", "tiny>0.01%")),
    }, 2 * bench.rounds)
    untraced = times.pop("untraced")
    binary = times["binary, without record"].beyond(untraced)
    heading("Added to each call under --keep", "ns")
    for name, samples in times.items():
        added = samples.beyond(untraced)
        row(name, added, f"{added.least / binary.least:.2f}x binary")
    return times["two cycle-counter reads: the floor"].beyond(untraced).least


def keep_redis(bench, floor_ns):
    def keeping(functions, folder):
        return recorder(bench, functions, "-m", "/usr/bin/redis-server", "-o", folder,
                        "--keep", "processCommand>1ms", "--ring", "50M")

    base = redis_sets(bench, "redis SETs under --keep, 16 in a pipeline", {
        "--keep, five functions": keeping(REDIS_FUNCTIONS, "five.keep"),
        "--keep, processCommand alone": keeping("^processCommand$", "one.keep")}, pipeline=16)
    floor_us = REDIS_CALLS * floor_ns / 1000
    note(f"  The floor of the five functions' calls alone: {1000 * floor_us:.0f} ns, or "
         f"{-100 * floor_us / (base.least + floor_us):+.1f}% of the best throughput")


def keep(bench):
    keep_redis(bench, keep_calls(bench))


class Cluster:
    """A PostgreSQL of its own in `home`, which listens only on a Unix socket there."""

    def __init__(self, home, build):
        self.home = home
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.options = {"cwd": home, "text": True,
                        "env": {"PATH": os.defpath, "HOME": str(home), "PGHOST": str(home),
                                "PGDATABASE": "postgres"}}
        # PostgreSQL refuses to run as root, and another user may not reach the build.
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            os.chown(home, user.pw_uid, user.pw_gid)
            self.options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        for path in [*build.glob("librecord.so*"), *(build / name for name in
                                                     ("record", "symbol", "analyze"))]:
            shutil.copy(path, home)
        self.run(self.programs / "initdb", "--no-sync", "data")

    def start(self, *command, **options):
        return subprocess.Popen([str(word) for word in command], **self.options, **options)

    def run(self, *command, check=True):
        return subprocess.run([str(word) for word in command], capture_output=True, check=check,
                              **self.options)

    def table(self, *arguments):
        return list(csv.DictReader(self.run("./analyze", "-c", *arguments).stdout.splitlines()))


def footprint(cluster, recorder_pid):
    folder = cluster.home / "record.data"
    kilobytes = int(cluster.run("du", "-sk", folder, check=False).stdout.split()[0])
    status = Path(f"/proc/{recorder_pid}/status").read_text()
    resident, own, shared = (int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024
                             for field in ("VmRSS", "RssAnon", "RssShmem"))
    return (f"{kilobytes / 1024:5.1f} MB in {len(os.listdir(folder)):3} files; "
            f"record has {resident:.1f} MB ({own:.1f} its own, {shared:.1f} of the pool)")


def load_cluster(cluster, server, seconds):
    """Returns the number of statements."""
    for _ in range(600):
        if cluster.run(cluster.programs / "pg_isready", check=False).returncode == 0:
            break
        time.sleep(0.1)
    (cluster.home / "one.sql").write_text("SELECT 1;\n")
    with cluster.start(cluster.programs / "pgbench", "-C", "-n", "-c", 2, "-T", seconds, "-f",
                       "one.sql", stdout=subprocess.PIPE) as pgbench:
        start = time.monotonic()
        for tenth in range(1, 11):
            time.sleep(max(0, start + seconds * tenth / 10 - time.monotonic()))
            note(f"  after {seconds * tenth / 10:5.0f} s: {footprint(cluster, server.pid)}")
            if tenth == 9:
                cluster.run(cluster.programs / "psql", "-Xc", "SELECT pg_sleep(0.5)")
        return 1 + int(re.search(r"actually processed: (\d+)", pgbench.communicate()[0])[1])


def soak(bench):
    """SOAK_SECONDS says how long."""
    seconds = int(os.environ.get("SOAK_SECONDS", 60))
    note(f"\nPostgreSQL under pgbench -C for {seconds} s, with --keep and --ring 50M")
    with tempfile.TemporaryDirectory() as home:
        cluster = Cluster(Path(home), bench.build)
        with cluster.start("./record", "--no-report", "-e", POSTGRES_FUNCTIONS, "--ring", "50M",
                           "--keep", "PortalRun>100ms", "--keep", "InitPostgres>5%", "--",
                           cluster.programs / "postgres", "-D", "data", "-k", home,
                           "-c", "listen_addresses=", "-c", "log_min_messages=fatal") as server:
            try:
                statements = load_cluster(cluster, server, seconds)
            finally:
                server.terminate()
        counts = {each["function"]: int(each["count"]) for each in cluster.table("-m")}
        note(f"  {counts['PortalRun']:,} calls of PortalRun for {statements:,} statements")
        assert counts["PortalRun"] == statements
        [sleep] = cluster.table("--slowest", "1", "--function", "^pg_sleep$")
        note(f"  pg_sleep took {int(sleep['duration_ns']) / 1e6:.0f} ms, and its self time is "
             f"{'known' if sleep['self_ns'] else 'not known'}")
        assert int(sleep["self_ns"]) < int(sleep["duration_ns"]) / 2
