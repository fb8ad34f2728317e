"""What only aarch64 has. Tests that choose a CPU or a page size use qemu on any host."""

import re
import signal
from pathlib import Path

import pytest
import random_entries
from conformance_runner import CASES, check_case, check_counts, count_lines, read_header
from emulation import Machine
from harness import Workspace

CASE = {case.stem: case for case in CASES}
WITH_EVERYTHING = ["-cpu", "max,pauth-impdef=on"]


def test_bti_stays_enforced(work):
    work.machine.qemu_options = WITH_EVERYTHING
    assembly, main, names = random_entries.generate("aarch64", 7, 300, needs_landing_pads=True)
    padless = "\n".join([".text", ".globl padless", *random_entries.function("padless", ["ret"])])
    library = work.compile(work.write("entries.s", assembly + padless + "\n"), "-shared",
                           "-nostartfiles", "-Wl,-z,force-bti,-Bsymbolic", output="libentries.so")
    program = work.compile(work.write("main.c", main), library)
    assert random_entries.check(work, program, names, "libentries.so") > 0.9

    stray = work.compile(work.write("stray.c", """
        void padless(void), (*volatile pointer)(void) = padless;
        int main(void) { pointer(); }"""), library)
    work.run(stray, status=-signal.SIGILL)
    work.trace("f0", stray, status=-signal.SIGILL)


@pytest.mark.parametrize("cpu, words", [("cortex-a72", 18 + 64), ("max,sve256=on", 18 + 34 * 4)])
@pytest.mark.parametrize("configuration", ["idle", "int idle(char *text, double value)"])
def test_every_register_is_kept(work, cpu, words, configuration):
    work.machine.qemu_options = ["-cpu", cpu]
    program = work.compile("aarch64_registers.c")
    assert work.trace(configuration, program).stdout == f"compared {words}\n" * 3
    assert work.counts()["idle"] == 3


@pytest.mark.parametrize("page_size", [16384, 65536])
@pytest.mark.parametrize("case", ["entry_branches", "fork_children", "dlopen_uses_caller"])
def test_page_sizes(work, page_size, case):
    work.machine.qemu_options = ["-cpu", "cortex-a72", "-p", str(page_size)]
    probe = work.compile(work.write("size.c", """
        #include <unistd.h>
        int main(void) { return getpagesize() >> 12; }"""))
    work.run(probe, status=page_size >> 12)
    check_case(work, CASE[case])


def test_code_beyond_the_reach_of_a_branch(work):
    program = work.compile("aarch64_far.c")
    try:
        assert work.trace("first\nmiddle\nlast", program).stdout == work.run(program).stdout
    finally:
        program.unlink()  # 260 MB
    counts = work.counts()
    assert [counts[name] for name in ("first", "middle", "last")] == [100] * 3


UNWINDINGS = [("exception_rethrown", "standard"),
              ("exception_in_destructors", "pac-ret+leaf+b-key"),
              ("backtrace_reaches_main", "none")]


@pytest.mark.parametrize("unwinder, name, protection", [
    *((unwinder, *unwinding) for unwinder in (None, "usr/lib/llvm-14/lib/libunwind.so.1")
      for unwinding in UNWINDINGS),
    # Here nongnu's unwinder is built for backtraces alone, and cannot read signed addresses.
    ("usr/lib/aarch64-linux-gnu/libunwind.so.8", "backtrace_reaches_main", "bti")])
def test_unwinders(work, unwinder, name, protection):
    root = work.build / "sysroot" if work.machine.is_foreign else Path("/")
    libraries = f"{root}/usr/lib/llvm-14/lib:{root}/usr/lib/aarch64-linux-gnu"
    linked = ["-Wl,--no-as-needed", root / unwinder] if unwinder else []
    case = CASE[name]
    header = read_header(case)
    program = work.compile(case, f"-mbranch-protection={protection}", "-rdynamic", *linked,
                           f"-Wl,--disable-new-dtags,-rpath,{libraries}")
    plain = work.run(program, env={"LD_DEBUG": "bindings"})
    used = Path(unwinder or "libgcc_s.so.1").name
    entry = "(_Unwind_RaiseException|_Unwind_Backtrace|backtrace)"
    assert re.search(rf"to \S*{used} .*`{entry}'", plain.stderr)
    assert work.trace("\n".join(header["trace"].split()), program).stdout == plain.stdout
    check_counts(header["expect"], count_lines(work))


def test_the_counter_keeps_time(work):
    program = work.compile(work.write("nap.c", """
        #include <stdio.h>
        #include <time.h>
        __attribute__((noipa)) void nap(void) { nanosleep(&(struct timespec){0, 200e6}, 0); }
        int main(void)
        {
            struct timespec a, b;
            clock_gettime(CLOCK_MONOTONIC, &a);
            nap();
            clock_gettime(CLOCK_MONOTONIC, &b);
            printf("%ld", (b.tv_sec - a.tv_sec) * 1000000000 + b.tv_nsec - a.tv_nsec);
        }"""))
    around = int(work.trace("nap", program).stdout)
    [call] = [call for call in work.calls() if call.name == "nap"]
    assert 0.999 * 200e6 <= call.duration <= 1.001 * around


def test_each_architecture_reads_the_others_files(work):
    if not work.machine.is_foreign:
        pytest.skip("needs a build for a second architecture")
    host = Workspace(work.build.parent, work.path, Machine())
    for writer, reader in [(work, host), (host, work)]:
        program = writer.compile(CASE["cold_parts"], "-g")
        listing = writer.tool("symbol", program, "-e", "validate", "--list").stdout
        assert "validate" in listing
        assert reader.tool("symbol", program, "-e", "validate", "--list").stdout == listing
        for form in ("text", "binary", "stats"):
            folder = f"{writer.machine.arch}-{form}"
            writer.trace("validate\ncomplain", program, FORMAT=form, OUT_DIR=folder)
            rows = writer.table(folder, "-m")
            assert {row["function"]: row["count"] for row in rows} == {
                "validate": "1000", "complain": "200"}
            assert reader.table(folder, "-m") == rows
