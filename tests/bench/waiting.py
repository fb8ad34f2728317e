"""What recording waits costs."""

from measuring import heading, redis_sets, row


def recorder(bench, options, folder="record.data"):
    return [bench.build / "record", "--no-report", "-o", folder, "--waits", *options.split(), "--"]


def steps(bench):
    program = bench.compile("waiting.c")
    for title, way, count, options in [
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
            ("The same, if the CPU halts meanwhile", "sleep", 200, "50us"),
            ("The same, if each ends a stretch", "sleep", 200, "50us --sample 1")]:
        def step(*prefix, command=(program, way, count)):
            return lambda: float(bench.run([*prefix, *command]))

        times = bench.interleave({"untraced": step(),
                                  f"--waits {options}": step(*recorder(bench, options))},
                                 3 * bench.rounds)
        heading(title, "ns")
        base = times["untraced"]
        for name, samples in times.items():
            row(name, samples, "" if samples is base else
                f"{samples.least - base.least:+.1f}, in the median "
                f"{samples.median - base.median:+.1f}")


def waits(bench):
    steps(bench)
    redis_sets(bench, "redis SETs, one at a time",
               {"--waits 50us": recorder(bench, "50us", "redis.waits")}, pipeline=1)
