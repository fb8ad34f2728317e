"""The heap profile: RECORD_HEAP."""

import os
import re
import subprocess

import pytest

COLUMNS = ("alloc_bytes", "alloc_objects", "inuse_bytes", "inuse_objects")
ALLOCATORS = {"glibc": [], "jemalloc": ["-Wl,--no-as-needed", "-l:libjemalloc.so.2"],
              "tcmalloc": ["-Wl,--no-as-needed", "-l:libtcmalloc_minimal.so.4"],
              "static C++ library": ["-static-libstdc++"]}


@pytest.fixture(scope="module")
def app(compile_once):
    return compile_once("heap_work.cpp", "-g")


def functions(work, *arguments):
    return {row["function"]: row for row in work.table("--source", "heap", *arguments)}


def check_estimates(work, printed):
    # Each figure rests on 2,400 samples or more, so 10% is five standard deviations.
    rows = functions(work)
    assert printed
    for site, *truth in map(str.split, printed.splitlines()):
        estimates = [int(rows[site][column]) for column in COLUMNS]
        assert estimates == pytest.approx(list(map(int, truth)), rel=0.1), site


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_estimates_are_within_a_tenth(work, allocator):
    root = work.build / "sysroot" if work.machine.is_foreign else ""
    folder = f"{root}/usr/lib/{work.machine.arch}-linux-gnu"
    program = work.compile("heap_work.cpp", "-g", f"-L{folder}", f"-Wl,-rpath,{folder}",
                           *ALLOCATORS[allocator])
    done = work.profile(program, HEAP="16K")
    assert done.stderr == ""
    check_estimates(work, done.stdout)


def test_the_allocator_can_be_traced_at_the_same_time(work, app):
    done = work.trace("malloc\nfree\nleak_half", app, HEAP="16K", FORMAT="stats")
    check_estimates(work, done.stdout)
    assert {row["function"]: int(row["count"]) for row in work.table("-m")}["malloc"] > 500000


def test_the_programs_own_allocator(work, app):
    done = work.profile(app, "pool", HEAP="16K", HEAP_FUNCTIONS="pool_get:alloc:2,pool_put:free")
    check_estimates(work, done.stdout)


def test_leaks_are_listed_by_stack_and_line(work, app):
    work.profile(app, HEAP="512K")
    assert work.table("--leaks")[0]["stack"].endswith(";main;leak_half")
    assert re.match(r".* not freed at exit, from\n +leak_half +heap_work.cpp:\d+\n +main ",
                    work.tool("analyze", "--leaks").stdout)
    assert work.table("--lines", "--source", "heap")[0]["function"] == "leak_half"
    assert next(iter(functions(work, "--allocated"))) == "churn_large"


def test_a_child_has_only_its_own_blocks(work, app):
    work.profile(app, "fork", HEAP="512K")
    rows = functions(work)
    assert [int(rows["keep_one"][column]) for column in COLUMNS] == [32 << 20, 1, 32 << 20, 1]
    assert int(rows["leak_in_child"]["inuse_bytes"]) == 16 << 20


def test_snapshots_of_a_running_process_and_of_the_past(work, app):
    command, env = work.machine.translate([app, "wait"], work.collector_env("", HEAP="512K"),
                                          work.path)
    with subprocess.Popen(command, cwd=work.path, stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, env=os.environ | env) as running:
        assert running.stdout.readline() == "ready\n"
        assert int(functions(work)["keep_one"]["inuse_bytes"]) == 32 << 20
        assert "still in use" in work.tool("analyze", "--leaks").stdout
    assert int(functions(work)["keep_one"]["inuse_bytes"]) == 0
    [journal] = work.recording.glob("heap.*")
    words = memoryview(journal.read_bytes()).cast("Q").tolist()
    freed_ns = words[words.index(32 << 20) + 1]
    assert int(functions(work, "--to", f"{freed_ns}ns")["keep_one"]["inuse_bytes"]) == 32 << 20


def test_pprof_has_the_four_heap_types(work, app):
    work.profile(app, HEAP="512K")
    work.tool("analyze", "--source", "heap", "--export", "pprof", "-o", ".")
    row = functions(work)["leak_half"]
    types = ("alloc_space", "alloc_objects", "inuse_space", "inuse_objects")
    for sample_type, column in zip(types, COLUMNS):
        unit = ["-unit=B"] if "space" in sample_type else []
        top = work.run("go", "tool", "pprof", "-top", "-nodefraction=0", *unit,
                       f"-sample_index={sample_type}", "profile.pb.gz").stdout
        flat = re.search(r"^ *(\d+)B? .* leak_half$", top, re.MULTILINE)[1]
        assert int(flat) == pytest.approx(int(row[column]), abs=2)
