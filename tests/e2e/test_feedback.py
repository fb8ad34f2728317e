"""The exports for the compiler and the linker, each taken by the real one."""

import re

import pytest
from harness import Workspace

FLAGS = ["-gline-tables-only", "-fdebug-info-for-profiling", "-ffunction-sections", "-fuse-ld=lld"]


@pytest.fixture(scope="module")
def sampled(build, tmp_path_factory):
    work = Workspace(build, tmp_path_factory.mktemp("sampled"))
    work.profile(work.compile("sampled_work.c", *FLAGS, compiler="clang"), "plain", 100, SAMPLE=999)
    return work


def test_clang_applies_the_profile(sampled):
    sampled.tool("analyze", "--export", "llvm-prof", "-o", ".")
    shown = sampled.run("llvm-profdata", "show", "--sample", "--all-functions", "sample.prof")
    assert re.search(r"Function: heavy: .*inlined callee: churn", shown.stdout, re.DOTALL)
    code = sampled.compile("sampled_work.c", *FLAGS[:2], "-fprofile-sample-use=sample.prof", "-S",
                           "-emit-llvm", compiler="clang", output="app.ll").read_text()

    def entry_count(name):
        number = re.search(rf"define .*@{name}\(.*!prof (!\d+)", code)[1]
        return int(re.search(rf'^{number} = !{{!"function_entry_count", i64 (-?\d+)', code,
                             re.MULTILINE)[1])

    assert entry_count("heavy") > entry_count("light") > 1 > entry_count("compact_table")
    assert "branch_weights" in code
    rebuilt = sampled.compile("sampled_work.c", *FLAGS, "-fprofile-sample-use=sample.prof",
                              "-mllvm", "-sample-profile-use-profi", compiler="clang",
                              output="rebuilt")
    sampled.run(rebuilt, "plain", 1)


def test_lld_follows_the_order(sampled):
    sampled.tool("analyze", "--export", "order", "-o", ".")
    order = (sampled.path / "order.txt").read_text().split()
    assert set(order) >= {"heavy", "medium", "light", "middle", "outer"}
    assert order.index("heavy") == order.index("middle") + 1 and "compact_table" not in order
    rebuilt = sampled.compile("sampled_work.c", *FLAGS, "-Wl,--symbol-ordering-file=order.txt",
                              "-Wl,--fatal-warnings", compiler="clang", output="ordered")
    placed = [line.split()[-1] for line in sampled.run("nm", "-n", rebuilt).stdout.splitlines()]
    first = placed.index(order[0])
    assert placed[first:first + len(order)] == order
    sampled.run(rebuilt, "plain", 1)


def test_what_is_missing_is_named(work, sampled):
    assert "no sample lies in libnone" in sampled.tool(
        "analyze", "--export", "order", "--module", "libnone", status=1).stderr
    work.profile(work.compile("sampled_work.c"), "plain", 20, SAMPLE=999)
    assert "-gline-tables-only" in work.tool("analyze", "--export", "llvm-prof", status=1).stderr
