"""Exceptions, panics and backtraces pass through traced frames, whichever unwinder is at work."""

import re

import pytest
from conformance_runner import CASES, check_counts, read_header
from harness import PROGRAMS

CASE = {case.stem: case for case in CASES}
FIRST = "-Wl,--no-as-needed"
UNWINDERS = {
    "static libgcc": (["-static-libgcc", "-static-libstdc++"], None),
    "LLVM": ([FIRST, "-l:libunwind.so.1"], "libunwind.so.1"),
    "nongnu": ([FIRST, "-l:libunwind.so.8"], "libunwind.so.8"),
}


@pytest.mark.parametrize("unwinder", UNWINDERS)
@pytest.mark.parametrize("name", ["exception_rethrown", "exception_in_destructors",
                                  "backtrace_reaches_main"])
def test_unwinder(work, name, unwinder):
    flags, library = UNWINDERS[unwinder]
    header = read_header(CASE[name])
    program = work.compile(CASE[name], "-w", "-rdynamic", *flags)
    plain = work.run(program, env={"LD_DEBUG": "bindings"})
    if library:
        assert re.search(rf"to \S*{library} .*`_Unwind_(RaiseException|Backtrace)'", plain.stderr)
    assert work.trace(header["trace"].replace(" ", "\n"), program).stdout == plain.stdout
    check_counts(header["expect"], work.counts())


def test_exceptions_with_all_of_the_runtime_traced(work):
    program = work.compile(CASE["exception_rethrown"])
    done = work.trace("[all]\nfunction = *", program)
    assert done.stdout == work.run(program).stdout
    check_counts(read_header(CASE["exception_rethrown"])["expect"], work.counts())


@pytest.mark.parametrize("configuration", ["may_panic\nholds_a_value", "*"])
def test_rust_panics(work, configuration):
    work.run("rustc", "-O", PROGRAMS / "panics.rs", "-o", "panics")
    assert work.trace(configuration, "./panics").stdout == work.run("./panics").stdout
    assert (work.counts()["may_panic"], work.counts()["holds_a_value"]) == (200, 200)


def test_gdb_sees_through_traced_frames(work, scenarios):
    settings = [word for item in work.collector_env("stuck\noutermost").items()
                for word in ("-ex", "set environment " + "=".join(item))]
    shown = work.run("gdb", "-nx", "-batch", "-ex", "set startup-with-shell off", *settings,
                     "-ex", "run", "-ex", "bt", "--args", scenarios, "die", 6).stdout
    frames = re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+)", shown, re.MULTILINE)
    assert frames.count("librecord_stubs") == 2
    assert [name for name in frames if name in ("stuck", "outermost", "main")] == [
        "stuck", "outermost", "main"]
