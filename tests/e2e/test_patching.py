"""Patched code computes what it did, and each call is counted once, whatever its first bytes."""

import pytest
import random_entries


@pytest.mark.parametrize("seed", range(3))
def test_random_entries(work, seed):
    assembly, main, names = random_entries.generate(work.machine.arch, seed, 250)
    program = work.compile(work.write("main.c", main), work.write("entries.s", assembly))
    assert random_entries.check(work, program, names, "main") > 0.85


@pytest.mark.parametrize("seed", range(3, 5))
def test_random_entries_with_no_padding(work, seed):
    arch = work.machine.arch
    alignments = [0 if arch == "x86_64" else 2]
    assembly, main, names = random_entries.generate(arch, seed, 250, alignments=alignments)
    program = work.compile(work.write("main.c", main), work.write("entries.s", assembly))
    assert random_entries.check(work, program, names, "main") > 0.8


@pytest.mark.parametrize("level", ["-O1", "-O2", "-Os"])
def test_a_tiny_function_at_the_end_of_a_program(work, level):
    source = "__attribute__((noipa)) int f(int x) { return x + 5; } int main() { return f(1); }"
    work.trace("f", work.compile(work.write("app.c", source), level), status=6)
    assert work.counts() == {"f": 1}


def test_functions_that_use_their_return_address(work):
    program = work.compile("patch_callers.c")
    names = ["reads_caller", "reads_in_a_frame", "jumps_to_reader", "jumps_to_dlsym", "ordinary"]
    assert work.trace("\n".join(names), program).stdout == work.run(program).stdout == "1 1 1 1 8\n"
    status = {row["function"]: row["status"] for row in work.table("--hooks")}
    assert [status[name] for name in names] == ["counted"] * 4 + ["patched"]


def test_all_of_libc(work):
    program = work.compile("patch_libc.c", "-fno-builtin")
    plain = work.run(program)
    traced = work.trace("[all]\nmodule = libc.so.6\nfunction = *\nlimit = 20\n", program)
    assert traced.stdout == plain.stdout
    status = [row["status"] for row in work.table("--hooks") if "libc" in row["module"]]
    assert len(status) > 2000
    assert status.count("refused") <= 0.01 * len(status)
    assert status.count("patched") >= 0.95 * len(status)
    seen = work.counts()
    assert len(seen) > 100
    assert {"strlen", "qsort", "regexec", "malloc", "pthread_mutex_lock"} <= set(seen)


@pytest.mark.parametrize("runtime, mark, place, flags", [
    ("GraalVM", '__attribute__((section(".svm_heap"))) int heap = 1;', "",
     ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]),
    (".NET", "", '__attribute__((section("__managedcode")))', []),
    ("Mono", "int mono_aot_file_info = 1;", "", []),
])
def test_managed_code_is_refused_but_not_the_c_that_it_calls(work, runtime, mark, place, flags):
    source = f"{mark} int helper(int); {place} int method(int x) {{ return helper(x) * 7; }}"
    library = work.compile(work.write("image.c", source), "-shared", "-fPIC", *flags)
    source = "int method(int); int helper(int x) { return x + 5; } int main() { return method(1); }"
    program = work.compile(work.write("app.c", source), library)
    done = work.trace("method\nhelper", program, status=42)
    assert "method in image is not traced" in done.stderr and runtime in done.stderr
    [row] = work.table("-m")
    assert (row["function"], row["count"]) == ("helper", "1")
    assert (row["total_ns"] != "") == (runtime == "GraalVM")
