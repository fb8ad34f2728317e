"""Holds the shipped prototypes and the built-in types against the system's headers.

Each fact that the parser has derived becomes a static_assert, for that machine's C++ compiler.
"""

import json
import re

import pytest
from harness import ROOT

MACHINES = ["x86_64", "aarch64"]
PARTS = ["file", "network", "thread", "memory", "process"]
WITH_THIRD_ARGUMENT = {"fcntl", "fcntl64", "ioctl"}
# On 64-bit machines, these have the layout of the struct that the configuration names.
LARGE_FILE_TWINS = {"stat", "dirent"}
FAMILIES = {"sockaddr_un": "AF_UNIX", "sockaddr_in": "AF_INET", "sockaddr_in6": "AF_INET6"}

HEADERS = """dirent.h fcntl.h grp.h ifaddrs.h malloc.h netdb.h poll.h pthread.h pwd.h sched.h
semaphore.h signal.h spawn.h stddef.h stdint.h stdio.h stdlib.h sys/epoll.h sys/eventfd.h sys/file.h
sys/ioctl.h sys/mman.h sys/msg.h sys/prctl.h sys/random.h sys/resource.h sys/sem.h sys/sendfile.h
sys/shm.h sys/socket.h sys/stat.h sys/statvfs.h sys/uio.h sys/un.h sys/wait.h time.h unistd.h
tuple type_traits""".split()

PREAMBLE = "".join(f"#include <{header}>\n" for header in HEADERS) + """
using namespace std;
template <class R, bool V, class... P> struct Parts {
    using Result = R;
    template <int I> using Parameter = tuple_element_t<I, tuple<P...>>;
    static const int count = sizeof...(P);
    static const bool variadic = V;
};
template <class R, class... P> Parts<R, false, P...> parts(R (*)(P...));
template <class R, class... P> Parts<R, true, P...> parts(R (*)(P..., ...));
template <class T> using Target = remove_cv_t<remove_pointer_t<T>>;
template <class T> constexpr bool is_signed_number()
{
    if constexpr (is_enum_v<T>)
        return is_signed_v<underlying_type_t<T>>;
    else
        return is_signed_v<T>;
}
template <class T> constexpr bool is_byte = sizeof(conditional_t<is_void_v<T>, char, T>) == 1;
"""


def record_facts(ours, theirs):
    tag = ours["name"].split(".")[0]
    tags = [tag] + [tag + "64"] * (tag in LARGE_FILE_TWINS)
    keyword = "union" if tag == "epoll_data" else "struct"
    yield " || ".join(f"is_same_v<{theirs}, {keyword} {name}>" for name in tags)
    if "members" not in ours:
        return
    yield f"sizeof({theirs}) == {ours['size']} && alignof({theirs}) == {ours['align']}"
    for member in ours["members"]:
        name, inner = member["name"], member["type"]
        if member["variant"] >= 0:
            yield f"{FAMILIES[inner['name']]} == {member['variant']}"
            yield from type_facts(inner, inner["name"])
            continue
        name = "ss_family" if tag == "sockaddr_storage" else name
        yield f"offsetof({theirs}, {name}) == {member['offset']}"
        if (tag, name) == ("msghdr", "msg_name"):  # a void pointer there
            inner = inner | {"target": {"kind": "void"}}
        yield from type_facts(inner, f"decltype(declval<{theirs}>().{name})")


def type_facts(ours, theirs):
    kind, target = ours["kind"], ours.get("target")
    if kind == "record":
        yield from record_facts(ours, theirs)
    elif kind in ("void", "function"):
        yield f"is_{kind}_v<{theirs}>"
    elif kind == "integer":
        yield f"(is_integral_v<{theirs}> || is_enum_v<{theirs}>)"
        yield f"sizeof({theirs}) == {ours['size']}"
        yield f"is_signed_number<{theirs}>() == {ours['signed']}"
    elif kind == "array":
        yield f"is_array_v<{theirs}> && sizeof({theirs}) == {ours['size']}"
        yield from type_facts(target, f"remove_extent_t<{theirs}>")
    else:
        yield f"is_{kind}_v<{theirs}>"
        if target and target["kind"] != "void":  # a void pointer is not followed
            yield from type_facts(target, f"Target<{theirs}>")


def function_facts(function):
    name, parameters = function["name"], function["parameters"]
    parts = f"decltype(parts({name}))"
    if name in WITH_THIRD_ARGUMENT:
        assert len(parameters) == 3 and parameters.pop()["type"]["size"] == 8
        yield f"{parts}::variadic"
    yield f"{parts}::count == {len(parameters)}"
    yield from type_facts(function["result"], f"{parts}::Result")
    for index, parameter in enumerate(parameters):
        ours, theirs = parameter["type"], f"{parts}::Parameter<{index}>"
        if parameter["out"]:
            yield f"!is_const_v<remove_pointer_t<{theirs}>>"
        if parameter["buffer"] and ours["target"]["size"] <= 1:
            yield f"is_pointer_v<{theirs}> && is_byte<Target<{theirs}>>"
        else:
            yield from type_facts(ours, theirs)


def describe(work, machine, path):
    lines = work.tool("tests/describe_config", machine, path).stdout.splitlines()
    return [json.loads(line) for line in lines]


def compile_facts(work, machine, facts, status=0):
    assertions = "".join(f"static_assert(({fact}));\n" for fact in dict.fromkeys(facts))
    source = work.write("facts.cpp", PREAMBLE + assertions)
    return work.run(f"{machine}-linux-gnu-g++", "-std=c++20", "-fsyntax-only", "-w", source,
                    status=status)


def documented_builtins():
    page = (ROOT / "docs" / "arguments.md").read_text()
    rows = re.findall(r"^\| (?:Standard|POSIX|Sockets) \|(.*)", page, re.MULTILINE)
    names = set(re.findall(r"`(?:struct )?(\w+)`", "".join(rows))) - {"va_list"}
    return sorted(names | {f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)})


@pytest.mark.parametrize("machine", MACHINES)
def test_prototypes_and_types_agree_with_the_headers(work, machine):
    functions = describe(work, machine, ROOT / "conf" / "posix.conf")
    names = [function["name"] for function in functions]
    assert len(names) == len(set(names)) >= 200 and WITH_THIRD_ARGUMENT <= set(names)
    facts = [fact for function in functions for fact in function_facts(function)]

    builtins = documented_builtins()
    assert len(builtins) > 40
    uses = work.write("builtins.conf", "".join(f"{name} *f(void)\n" for name in builtins))
    for name, function in zip(builtins, describe(work, machine, uses), strict=True):
        facts += type_facts(function["result"], f"{name} *")
    compile_facts(work, machine, facts)


@pytest.mark.parametrize("wrong", [
    "int read(int fd, out char buf[return], size_t count)",
    "type = struct pollfd { int fd; short revents, events; }\nint poll(pollfd *, nfds_t, int)",
])
def test_the_check_finds_a_wrong_prototype(work, wrong):
    [function] = describe(work, "aarch64", work.write("wrong.conf", wrong))
    failed = compile_facts(work, "aarch64", function_facts(function), status=1)
    assert "static assertion failed" in failed.stderr


def test_posix_is_made_of_parts_that_each_stand_alone(work):
    parts = [describe(work, "x86_64", ROOT / "conf" / f"{part}.conf") for part in PARTS]
    assert all(parts)
    assert sum(parts, []) == describe(work, "x86_64", ROOT / "conf" / "posix.conf")
