"""How `symbol` chooses functions, and what it says about bad input."""

import os
import random
import re
import shutil

import pytest

ADD_INT = "_ZN4shop4Cart3addEi"
ADD_NAMED = "_ZN4shop4Cart3addEPKcl"
SIZE = "_ZNK4shop4Cart4sizeEv"
TWICE_INT = "_ZN4shop5twiceIiEET_S1_"
TWICE_LONG = "_ZN4shop5twiceIlEET_S1_"


@pytest.fixture(scope="module")
def app(compile_once):
    return compile_once("symbol_names.cpp")


def functions(work, *arguments, **options):
    text = work.tool("symbol", *arguments, **options).stdout
    return set(re.findall(r"^function = (.*?)(?: +#.*)?$", text, re.MULTILINE))


def listed(work, *arguments, **options):
    lines = work.tool("symbol", "--list", *arguments, **options).stdout.splitlines()
    return [re.split(r"  +", line) for line in lines[1:]]


def build_library(work, path, source, *flags, compiler="gcc"):
    return work.compile(work.write(f"{path}.c", source), "-shared", "-fPIC",
                        f"-Wl,-soname,{os.path.basename(path)}", "-Wl,--no-as-needed", *flags,
                        output=path, compiler=compiler)


@pytest.mark.parametrize("expressions, expected", [
    (["Cart&add"], {ADD_INT, ADD_NAMED}),
    (["Cart & add & !long"], {ADD_INT}),
    ([r"^_ZN4shop&add\(int\)"], {ADD_INT}),
    ([r"operator\&="], {"_ZN4shop4CartaNEi"}),
    (["^checkout$", "Cart::size"], {"checkout", SIZE}),
    (["^printf$"], {"printf"}),
])
def test_expressions(work, app, expressions, expected):
    assert functions(work, app, *[word for e in expressions for word in ("-e", e)]) == expected


@pytest.mark.parametrize("line, expected", [
    (ADD_INT, {ADD_INT}),
    ("shop::Cart::add", {ADD_INT, ADD_NAMED}),
    ("shop::Cart::add( char const *,long )", {ADD_NAMED}),
    ("shop::Cart::size()", {SIZE}),
    ("shop::twice", {TWICE_INT, TWICE_LONG}),
    ("shop::twice<int>(int)", {TWICE_INT}),
    ("long shop::twice<long>(long)", {TWICE_LONG}),
    ("shop::label", {"_ZN4shop5labelB5cxx11Ev"}),
    ("shop::Cart::s*", {SIZE}),
    ("checkout()", {"checkout"}),
    ("printf@GLIBC_2.2.5", {"printf"}),
    ("int checkout(int total, const char *note);", {"int checkout(int total, const char *note)"}),
])
def test_listed_names(work, app, line, expected):
    assert functions(work, app, "-f", "-", input=line) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_list_as_people_type_it(work, app, encoding):
    text = '# hot\r\n\r\n  "checkout"  // pays\r\n\tshop::Cart::add(int);\r\nFunction = main'
    path = work.write("names.txt", text.encode(encoding))
    assert functions(work, app, "-f", path) == {"checkout", ADD_INT, "main"}


def test_faulty_lines_are_named(work, app):
    work.write("names.txt", "main\nchekout\nint checkout(money_t total)\n")
    done = work.tool("symbol", app, "-f", "names.txt")
    assert "names.txt:2: no function matches 'chekout'; did you mean checkout?" in done.stderr
    assert re.search("names.txt:3: .*money_t", done.stderr)
    assert "function = checkout\n" in done.stdout


def test_comments_hold_demangled_names(work, app):
    work.tool("symbol", "-o", "app.conf", app, "-e", "Cart::size")
    text = (work.path / "app.conf").read_text()
    assert re.search(rf"function = {SIZE} +# shop::Cart::size\(\) const\n", text)


def test_no_match_gives_hints_and_keeps_the_output(work, app):
    kept = work.write("app.conf", "main\n")
    done = work.tool("symbol", app, "-e", "^chekcout$", "-o", kept, status=1)
    assert "did you mean checkout?" in done.stderr and "--libs" in done.stderr
    assert kept.read_text() == "main\n"


def test_program_on_path_and_library_by_name(work):
    assert functions(work, "sqlite3", "-e", "^sqlite3_step$") == {"sqlite3_step"}
    assert "module = libc.so.6\n" in work.tool("symbol", "libc.so.6", "-e", "^qsort$").stdout


def test_list(work, app):
    rows = {row[0]: row[1:] for row in listed(work, app, "--libs", "-e", "^(checkout|setjmp)$")}
    size = re.search(r"(\w+) T checkout", work.run("nm", "-S", app).stdout)[1]
    assert rows["checkout"] == ["symbol_names", str(int(size, 16)), "yes"]
    assert rows["setjmp"][0] == "libc.so.6" and re.match("(no|counted only): .", rows["setjmp"][2])


@pytest.mark.parametrize("compiler", ["gcc", "aarch64-linux-gnu-gcc"])
@pytest.mark.parametrize("tags, has_library_path, winner", [
    ("--disable-new-dtags", True, "in_rpath"),
    ("--enable-new-dtags", True, "in_environment"),
    ("--enable-new-dtags", False, None),
])
def test_libraries_resolve_like_the_loader(work, compiler, tags, has_library_path, winner):
    """RPATH beats LD_LIBRARY_PATH and serves indirect needs; RUNPATH does neither."""
    def library(path, source, *flags):
        return build_library(work, path, source, *flags, compiler=compiler)

    deep = library("real/lib/libdeep.so", "void in_rpath(void) {}")
    library("other/libdeep.so", "void in_environment(void) {}")
    near = library("real/lib/libnear.so", "void near(void) {}", deep)
    work.compile(work.write("main.c", "int main(void) {}"), "-Wl,--no-as-needed", near,
                 f"-Wl,{tags},-rpath,$ORIGIN/lib,-rpath-link,real/lib", output="real/app",
                 compiler=compiler)
    (work.path / "link").symlink_to("real/app")
    env = {"LD_LIBRARY_PATH": "other" if has_library_path else ""}
    arguments = ["link", "--libs", "-e", "^(near|in_rpath|in_environment|qsort)$"]
    assert functions(work, *arguments, env=env) == {"near", "qsort", winner} - {None}
    if not winner:
        assert "libnear.so needs libdeep.so" in work.tool("symbol", *arguments).stderr


def test_sysroot_and_its_cache(work):
    library = build_library(work, "root/opt/lib/libodd.so.1", "void odd(void) {}")
    work.write("root/etc/ld.so.conf", "/opt/lib\n")
    work.run("/sbin/ldconfig", "-r", work.path / "root")
    program = work.compile(work.write("main.c", "int main(void) {}"), "-Wl,--no-as-needed", library)
    assert functions(work, program, "--libs", "--sysroot", "root", "-e", "^odd$") == {"odd"}


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_file_without_section_headers(work, style):
    source = "int puts(const char *); void one(void) { puts(\"\"); } void two(void) {}"
    library = build_library(work, "libbare.so", source, f"-Wl,--hash-style={style}")
    work.run("llvm-objcopy", "--strip-sections", library)
    assert functions(work, library, "-e", "^(one|two|puts)$") == {"one", "two", "puts"}


def test_odd_names_cannot_add_settings(work):
    library = build_library(work, "libodd.so", "void plain(void) {}")
    work.run("objcopy", "--redefine-sym", "plain=odd\nlimit = 1 #\x1b", library)
    assert functions(work, library, "-e", "^odd") == {"odd?limit???1???"}
    assert listed(work, library, "-e", "^odd")[0][0] == r"odd\x0alimit = 1 #\x1b"


def test_programs_that_ignore_preloading(work, app):
    source = work.write("main.c", "int main(void) {}")
    for flag in ("-static", "-static-pie"):
        done = work.tool("symbol", work.compile(source, flag), "-e", "^main$")
        assert "statically linked" in done.stderr and "LD_PRELOAD" in done.stderr
    os.chmod(shutil.copy(app, work.path / "privileged"), 0o4755)
    assert "is setuid" in work.tool("symbol", "privileged", "-e", "^main$").stderr
    assert work.tool("symbol", app, "libc.so.6", "-e", "^main$").stderr == ""


@pytest.mark.parametrize("make, cause", [
    (lambda elf: b"", "is empty"),
    (lambda elf: b"hello\n" * 40, "is not an ELF file"),
    (lambda elf: b"#!/bin/sh\n", "is a script"),
    (lambda elf: elf[:30], "is truncated"),
    (lambda elf: elf[:len(elf) // 2], "is truncated"),
    (lambda elf: elf[:4] + b"\1" + elf[5:], "is a 32-bit ELF file"),
    (lambda elf: elf[:18] + b"\xf3\0" + elf[20:], "is for neither x86_64 nor aarch64"),
])
def test_bad_files(work, app, make, cause):
    work.write("bad", make(app.read_bytes()))
    done = work.tool("symbol", "bad", "-e", ".", status=1)
    assert done.stderr.startswith(f"symbol: bad {cause}") and done.stderr.count("\n") == 1


@pytest.mark.parametrize("arguments, status, message", [
    (["-e", "add("], 2, "'add(' is not a regular expression: missing"),
    (["-e", "a&&b"], 2, "empty term"),
    ([], 2, "choose functions with -e or -f"),
    (["--lbis"], 2, "unknown option --lbis"),
    (["-e", ".", "absent"], 1, "cannot find absent"),
    (["-e", ".", "/tmp"], 1, "/tmp is a folder"),
    (["-f", "absent.txt"], 1, "absent.txt"),
    (["-f", "/dev/null"], 1, "lists no function"),
    (["-e", ".", "--symfs", "absent"], 1, "cannot search absent"),
    (["-e", ".", "-o", "absent/app.conf"], 1, "cannot write absent/app.conf"),
    (["-e", ".", "-o", "/dev/full"], 1, "No space left"),
])
def test_bad_usage(work, app, arguments, status, message):
    done = work.tool("symbol", app, *arguments, status=status)
    assert message in done.stderr and done.stdout == ""


def test_output_never_replaces_an_input(work, app):
    shutil.copy(app, work.path / "app")
    work.tool("symbol", "app", "-e", ".", "-o", "./app", status=1)
    assert (work.path / "app").read_bytes() == app.read_bytes()


def test_damaged_files_never_crash_it(work):
    sound = work.compile("symbol_stripped.c", "-g").read_bytes()
    generator = random.Random(1)
    for _ in range(60):
        damaged = bytearray(sound)
        for _ in range(30):
            region = generator.choice([range(64, 2000), range(len(sound) - 7000, len(sound))])
            damaged[generator.choice(region)] = generator.randrange(256)
        work.write("damaged", bytes(damaged))
        mode = generator.choice(["--args", "--list"])
        assert work.tool("symbol", "damaged", "-e", "work", mode, status=None).returncode in (0, 1)
