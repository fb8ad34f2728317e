"""`record -p --children` on Debian's PostgreSQL, under pgbench."""

import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from live import Attachment, Process, allow_attaching
from servers import wait_until

TOOLS = max(Path("/usr/lib/postgresql").glob("*/bin"))
UPDATE = "UPDATE stock SET n = n + 1;"


@contextmanager
def postgres(work):
    """Gives the postmaster, its folder, and a client's arguments. Its log must stay clean."""
    user = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        subprocess.run([TOOLS / "initdb", "-N", "-U", "test", "-A", "trust", "--no-locale", "data"],
                       cwd=folder, check=True, capture_output=True, **user)
        with open(folder / "log", "w") as log, subprocess.Popen(
                [TOOLS / "postgres", "-D", "data", "-k", folder, "-h", "", "-F", "-c",
                 "autovacuum=off", "-c", "deadlock_timeout=200ms"], cwd=folder, stderr=log,
                preexec_fn=allow_attaching, **user) as server:
            try:
                wait_until(lambda: "ready to accept" in (folder / "log").read_text())
                yield server, folder, ["-h", folder, "-U", "test", "postgres"]
            finally:
                server.send_signal(signal.SIGTERM)
        assert server.returncode == 0
        assert not re.search("ERROR|FATAL|PANIC|WARNING|terminated", (folder / "log").read_text())


@contextmanager
def pgbench(work, client, name, *options):
    """Gives a list, which in the end has the start and the end of each transaction."""
    transactions = []
    with Process(work, TOOLS / "pgbench", "-n", "-T", 600, "-l", "--log-prefix", name, "-f",
                 work.write("update.sql", UPDATE), *options, *client) as load:
        log = work.path / f"{name}.{load.pid}"
        wait_until(log.exists)
        yield transactions
        load.popen.send_signal(signal.SIGALRM)  # as when its time is up
        assert "aborted" not in load.finish()
    for line in log.read_text().splitlines():
        _, _, latency_us, _, seconds, us, lag_us = map(int, line.split())
        end = seconds + us / 1e6
        transactions.append((end - (latency_us - lag_us) / 1e6, end))


def count_within(transactions, start, end):
    return sum(start <= first and last <= end for first, last in transactions)


def count_touching(transactions, start, end):
    return sum(start <= last and first <= end for first, last in transactions)


def look_at(work, folder):
    work.recording.unlink(missing_ok=True)
    work.recording.symlink_to(folder)


def count_of(work, name):
    return int(work.table("-m", "--function", f"^{name}$")[0]["count"])


def lock_the_row(holder, seconds):
    holder.ask(f"BEGIN; {UPDATE} SELECT pg_sleep({seconds}); COMMIT; SELECT 'done';", "")
    holder.expect("")
    holder.expect("done")


def test_why_transaction_counts_as_pgbench_does_and_names_the_holder_of_a_lock(work, request):
    with postgres(work) as (server, folder, client), \
            Process(work, TOOLS / "psql", "-XqAt", *client) as holder:
        holder.ask("CREATE TABLE stock AS SELECT 0 AS n; SELECT pg_backend_pid();", None)
        holder_pid = holder.read_line()
        is_whole = request.config.getoption("--whole")
        why = ["--children", "-c", "postgresql.conf", "--why", "transaction"]
        why += [] if is_whole else ["--no-libs"]
        for cycle in range(20 if is_whole else 1):
            out = folder / f"out{cycle}"
            with pgbench(work, client, "old", "-c", 3, "-R", 100) as old, \
                    pgbench(work, client, "new", "-C", "-R", 15) as new:
                earliest = time.time()
                with Attachment(work, server, *why, "-o", out) as attachment:
                    attachment.await_start()
                    start = time.time()
                    time.sleep(0.5)
                    lock_the_row(holder, 0.6)  # a timer interrupts those who wait
                    time.sleep(0.3)
                    end = time.time()
                    attachment.popen.send_signal(signal.SIGINT)
                    while "detached with" not in (line := attachment.read_line()):
                        print(line)
                    latest = time.time()
                    report = " ".join(attachment.finish().split())
            look_at(work, out)
            # A new connection first reads the catalogs, in a transaction of its own.
            least, most = (count(old, *window) + 2 * count(new, *window) + 1 for count, window in [
                (count_within, (start, end)), (count_touching, (earliest, latest))])
            print(least, count_of(work, "transaction"), most, report)
            assert count_within(new, start, end) and least <= count_of(work, "transaction") <= most
            # The history has each once, whether or not it was kept too.
            assert sum(int(row["count"]) for row in work.table(
                "--history", "--function", "^transaction$")) == count_of(work, "transaction")
            assert "a wait for a lock" in report and f"process postgres ({holder_pid})" in report
            assert re.search('sql = "(UPDATE stock|SELECT pg_sleep)', report)
        holder.finish()


def test_old_and_new_connections_are_counted_exactly_at_each_attach(work, request):
    chosen = work.write("chosen.conf", "PortalRun\n")
    with postgres(work) as (server, folder, client):
        psql = [TOOLS / "psql", "-XqAt", *client]
        with Process(work, *psql) as old:
            old.ask("select 1;", "1")
            for cycle in range(20 if request.config.getoption("--whole") else 3):
                out = folder / f"out{cycle}"
                with Attachment(work, server, "--children", "-c", chosen, "-o", out) as attachment:
                    attachment.await_start()
                    old.ask("select 2;", "2")
                    work.run(*psql, "-c", "select 3")
                    with Process(work, *psql) as new:
                        new.ask("select 4;", "4")
                        attachment.detach()
                        new.ask("select 5;", "5")
                        new.finish()
                look_at(work, out)
                assert count_of(work, "PortalRun") == 3
            old.finish()
