"""Tracing stripped programs, and programs whose files have moved, by what `symbol` wrote."""

import http.server
import lzma
import re
import shutil
import threading

import pytest

WORK_VALUES = [["4", "1", f'P1{{id:{n},item:"tea"}}'] for n in (1, 2, 3)]


def build_id(work, path):
    return re.search(r"Build ID: (\w+)", work.run("readelf", "-n", path).stdout)[1]


def split(work, *flags, objcopy="objcopy", debug_file="app.debug"):
    """Leaves a stripped `app` and its symbol file."""
    work.compile("symbol_stripped.c", "-g", "-Wl,--build-id", *flags, output="app")
    work.write(debug_file, "")
    work.run(objcopy, "--only-keep-debug", "app", debug_file)
    work.run(objcopy, "--strip-all", "app")


def configure(work, *arguments, **options):
    return work.tool("symbol", *arguments, "-e", "^hidden_work$", "--args", **options)


def assert_traces(work, configuration):
    assert work.trace(configuration, "./app").stderr == ""
    assert [call.values for call in work.calls()] == WORK_VALUES


@pytest.mark.parametrize("objcopy", ["objcopy", "llvm-objcopy"])
@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=lld -no-pie -gz"])
def test_stripped_program(work, flags, objcopy):
    split(work, *flags.split(), objcopy=objcopy, debug_file="store/a/b/whatever")
    assert "is stripped" in configure(work, "app", status=1).stderr
    (work.path / "store/a/loop").symlink_to("..")
    configuration = configure(work, "app", "--symfs", "store").stdout
    assert f"build_id = {build_id(work, 'app')}" in configuration
    shutil.rmtree(work.path / "store")
    assert_traces(work, configuration)


@pytest.mark.parametrize("arguments", [["app", "--debug-file", "app.debug"], ["app.debug"]])
def test_named_symbol_file(work, arguments):
    split(work)
    assert_traces(work, configure(work, *arguments).stdout)


def test_addresses_from_the_program_before_stripping(work):
    work.compile("symbol_stripped.c", "-g", output="full")
    work.run("strip", "full", "-o", "app")
    assert_traces(work, configure(work, "full", "--addresses").stdout)


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
def test_debuglink(work, place):
    split(work, debug_file=place)
    work.run("objcopy", f"--add-gnu-debuglink={place}", "app")
    assert_traces(work, configure(work, "app").stdout)


def test_names_packed_into_the_stripped_program(work):
    split(work)
    work.run("objcopy", "--strip-all", "--keep-symbol=hidden_work", "app.debug", "mini")
    packed = lzma.compress((work.path / "mini").read_bytes())
    (work.path / "app.debug").unlink()
    for name, content in [("damaged", packed[:-40]), ("app", packed)]:
        work.write("mini.xz", content)
        work.run("objcopy", "--add-section=.gnu_debugdata=mini.xz", "app", name)
    assert "cannot unpack" in configure(work, "damaged", status=1).stderr
    work.trace(configure(work, "app").stdout, "./app")
    assert work.counts() == {"hidden_work": 3}


def test_another_build_is_refused(work):
    split(work, "-O1", debug_file="old.debug")
    old_id = build_id(work, "app")
    configuration = configure(work, "app", "--debug-file", "old.debug").stdout
    split(work)
    message = configure(work, "app", "--debug-file", "old.debug", status=1).stderr
    assert "old.debug" in message and old_id in message and build_id(work, "app") in message

    work.run("objcopy", "--add-gnu-debuglink=old.debug", "app")
    assert "old.debug is not used" in configure(work, "app", status=1).stderr

    done = work.trace(configuration, "./app")
    assert re.search("hidden_work.*build id", done.stderr)
    assert done.stdout == "tea\n" * 3 and work.calls() == []


def test_no_build_id_means_no_addresses(work):
    split(work, "-Wl,--build-id=none")
    work.run("objcopy", "--add-gnu-debuglink=app.debug", "app")
    assert "-Wl,--build-id" in configure(work, "app", status=1).stderr


def test_dwz(work):
    split(work, debug_file="store/app.debug")
    shutil.copy(work.path / "store/app.debug", work.path / "twin.debug")
    work.run("dwz", "-m", "shared", "-M", "/absent/shared.debug", "store/app.debug", "twin.debug")
    without = configure(work, "app", "--symfs", "store")
    assert "/absent/shared.debug" in without.stderr and "= hidden_work @0x" in without.stdout
    (work.path / "shared").rename(work.path / "store/moved")
    assert_traces(work, configure(work, "app", "--symfs", "store").stdout)


@pytest.mark.parametrize("command", ["symbol", "static/symbol"])
def test_debuginfod(work, command):
    split(work, debug_file="served")
    place = work.write(f"server/buildid/{build_id(work, 'app')}/debuginfo", "")
    (work.path / "served").rename(place)

    def handler(*arguments):
        return http.server.SimpleHTTPRequestHandler(*arguments, directory=work.path / "server")

    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        done = work.tool(command, "app", "-e", "^hidden_work$", "--args", env={
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": str(work.path / "cache")})
        server.shutdown()
    assert_traces(work, done.stdout)


def test_static_function_of_the_distributions_libc(work):
    program = work.compile(work.write("main.c", """
        #include <stdlib.h>
        int main(void) { void *volatile block = malloc(54321); free(block); }
    """))
    configuration = work.tool("symbol", program, "--libs", "-e", "^_int_malloc$", "--args",
                              "--max-members", "8").stdout
    assert re.search(r"_int_malloc\(.*\) @0x", configuration)
    work.trace(configuration, program)
    assert [call.values[-1] for call in work.calls()].count("54321") == 1


def test_files_may_be_renamed_and_imports_may_move(work):
    def library(name, source):
        return work.compile(work.write("library.c", source), "-O0", "-shared", "-fPIC",
                            f"-Wl,-soname,{name}", output=name)

    namesake = "__attribute__((noipa)) static void step(void) {} void other(void) { step(); }"
    libraries = [library("libone.so", "void wanted(void) {}" + namesake), library("libtwo.so", "")]
    work.compile(work.write("main.c", """
        void wanted(void), other(void);
        __attribute__((noipa)) static void step(void) {}
        int main(void) { step(); wanted(); other(); }
    """), "-O0", "-Wl,--no-as-needed,-rpath,$ORIGIN", *libraries, output="app")
    configuration = work.tool("symbol", "app", "-e", "^(step|wanted)$").stdout

    library("libone.so", namesake)
    library("libtwo.so", "void wanted(void) {}")
    (work.path / "app").rename(work.path / "renamed")
    (work.path / "link").symlink_to("renamed")
    assert work.trace(configuration, "./link").stderr == ""
    assert work.counts() == {"step": 1, "wanted": 1}
