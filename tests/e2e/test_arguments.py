"""The arguments and results in the records of real programs."""

import errno
import os
import re

import pytest

ADDRESS = "0x[0-9a-f]+"


def recorded(work, name):
    return [" ".join(call.values) for call in work.calls() if call.name == name]


def assert_recorded(work, name, *patterns):
    texts = recorded(work, name)
    assert len(texts) == len(patterns), texts
    for text, pattern in zip(texts, patterns):
        assert re.fullmatch(pattern, text), text


@pytest.fixture
def app(work):
    return work.compile("argument_calls.c", "-lm")


def test_bind_with_types_written_by_hand(work, app):
    work.trace("""
        [types]
        type = struct in_addr { uint32_t s_addr; }
        type = struct sockaddr_in { uint16_t sin_family, sin_port; struct in_addr sin_addr; }
        [network]
        function = int bind(int fd, struct sockaddr_in *addr, unsigned len)
        """, app, "sockets")
    assert recorded(work, "bind")[0] == (
        "0 3 4 P1{sin_family:2,sin_port:0,sin_addr:{s_addr:16777343}} 16")


def test_socket_addresses_are_decoded_by_family(work, app):
    assert work.trace("include = network.conf", app, "sockets").stderr == ""
    assert recorded(work, "bind") == [
        "0 3 4 P1{sin_family:2,sin_port:0,sin_addr:{s_addr:16777343}} 16",
        '0 3 3 P1{sun_family:1,sun_path:"app.sock"} 110']
    assert recorded(work, "accept") == ["6 3 3 P1{sun_family:1} P1{2}"]


def test_out_buffers_and_failures_with_posix_conf(work, app):
    status = work.write("five bytes", "12345").stat()
    assert work.trace("include = posix.conf", app, "descriptors").stderr == ""
    assert recorded(work, "pipe") == ["0 1 [3,4]"]
    assert recorded(work, "writev") == [
        r'4 3 4 [{iov_base:"ab",iov_len:2},{iov_base:"c\x0a",iov_len:2}] 2']
    assert recorded(work, "epoll_wait") == ["1 4 5 [{events:1,data:{fd:7,u64:7}}] 4 0"]
    assert recorded(work, "fcntl") == [f"0 3 3 4 {os.O_NONBLOCK}"]
    assert_recorded(work, "read", r'4 3 3 "abc\\x0a" 64', f"-1 3 3 {ADDRESS} 64")
    assert_recorded(work, "stat", rf'0 2 "five\\x20bytes" P1{{.*st_ino:{status.st_ino},.*'
                                  rf"st_size:5,st_mtim:{{tv_sec:{int(status.st_mtime)},.*")
    [lines] = [path.read_text() for path in work.recording.glob("record.*")]
    assert re.search(rf"^4 .*errno={errno.EAGAIN}\b.*\n0 read ", lines, re.MULTILINE)


def wild(work, app):
    return [app, "wild", "emulated"] if work.machine.is_foreign else [app, "wild"]


def test_wild_pointers_show_as_addresses(work, app):
    done = work.trace("int ignore(const char *, const int *, char **)", *wild(work, app))
    unterminated, straddling, unmapped, no_file = done.stdout.split()
    assert recorded(work, "ignore") == [
        "1 3 NULL NULL NULL",
        f"1 3 {unterminated} {straddling} {unmapped}",
        f"1 3 {no_file} 0x1 P1{{{unterminated}}}",
        "1 3 0xffffffffffffffff 0x8000000000000000 NULL"]


def test_floats_are_short_and_left_as_they_were(work, app):
    work.trace("typedef float vector [[vector_size(16)]]\n"
               "long double mix(float, double, long double, vector)", app, "floats")
    assert_recorded(work, "mix", re.escape("10000000004.75 4 0.5 0.25 10000000000 [1,2,3,4]"),
                    r"0\.3000000014\d+ 4 0\.1 0\.1 0\.1 \[0,0,0,0\]")


def test_a_wrong_prototype_does_no_harm(work, app):
    work.trace("type = struct big { char *texts[200000]; }\n"
               "_Complex long double ignore(struct big, std::string, long double ***)",
               *wild(work, app))
    assert len(recorded(work, "ignore")) == 4


CLASSES = """
type = struct Base { int id; }
type = struct Owner { struct Base; std::string name; }
type = struct Empty [[size(1)]] {}
std::string join(const std::string &first, std::string second, std::string_view third)
int rename_owner(Owner *this, Empty, out int &count, const std::string *name)
int refuse(out int *result, int code)
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_classes(work, compiler):
    app = work.compile("argument_classes.cpp", "-std=c++17", compiler=compiler)
    work.trace(CLASSES, app)
    long = "l" * 30
    assert recorded(work, "join") == [
        rf'"short{long}a\x20v" 3 "short" "{long}" "a\x20v"', r'"a\x00b" 3 "a\x00b" "" ""']
    assert recorded(work, "rename_owner") == ['2 4 P1{id:7,name:"old"} {} 2 P1{"new"}']
    assert_recorded(work, "refuse", rf"\? 2 {ADDRESS} 5")


def test_strings_of_the_old_library_abi(work):
    app = work.compile("argument_classes.cpp", "-std=c++17", "-D_GLIBCXX_USE_CXX11_ABI=0")
    work.trace(re.sub(r"std::string\b", "std::cow_string", CLASSES), app)
    assert recorded(work, "rename_owner") == ['2 4 P1{id:7,name:"old"} {} 2 P1{"new"}']


def test_strings_of_libcxx(work):
    append = "_ZNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE6appendEPKc"
    root = work.build / "sysroot" if work.machine.is_foreign else ""
    folder = f"{root}/usr/lib/llvm-14/lib"
    app = work.compile("argument_libcxx.c", f"{folder}/libc++.so.1",
                       f"-Wl,--disable-new-dtags,-rpath,{folder},-rpath-link,{folder}")
    work.trace(f"std::__1::string &{append}(std::__1::string &this, const char *text)", app)
    assert recorded(work, append) == [
        '"short" 2 "" "short"',
        '"short-and-now-too-long-to-fit" 2 "short" "-and-now-too-long-to-fit"']


def test_sqlite_statements_are_recorded_whole(work):
    sql = "select " + " + ".join(str(number) for number in range(700)) + ";"
    done = work.trace("""
        max_string = 64K
        int sqlite3_prepare_v2(struct sqlite3 *db, const char *sql, int size,
                               out struct sqlite3_stmt **statement, const void *tail)
        int sqlite3_step(struct sqlite3_stmt *statement)
        """, "sqlite3", ":memory:", sql)
    assert done.stdout == f"{sum(range(700))}\n"
    quoted = '"' + sql.replace(" ", r"\x20") + '"'
    [prepared] = [call.values for call in work.calls() if quoted in call.values]
    assert len(sql) > 4000 and prepared[0] == "0"
    handle = re.fullmatch(rf"P1{{({ADDRESS})}}", prepared[5])[1]
    assert f"100 1 {handle}" in recorded(work, "sqlite3_step")


def test_a_faulty_configuration_gets_one_message(work, app):
    done = work.trace("ignore\nint mix(flaot a)", app, "floats")
    assert re.fullmatch(r"librecord: .*test\.conf:2: unknown type 'flaot'.*\n", done.stderr)


def test_the_time_that_a_long_capture_takes_is_recorded(work):
    source = """
        static double numbers[64] = {[0 ... 63] = 1.0 / 3};
        __attribute__((noipa)) int first(double *all) { return all[0] * 3; }
        __attribute__((noipa)) int outer(void) { return first(numbers) + 1; }
        int main(void) { return outer(); }"""
    program = work.compile(work.write("app.c", source))
    work.trace("int first(double all[64])\nint outer(void)", program, status=2)
    [cost] = re.findall(r"^4 cost=(\d+)\n0 first ", work.tool("analyze", "--dump").stdout, re.M)
    first, outer = work.calls()
    assert 500 <= int(cost) <= outer.duration - first.duration
