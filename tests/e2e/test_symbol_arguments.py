"""The prototypes that `symbol --args` writes from DWARF, checked by what they record."""

import re

import pytest

CXX_VALUES = {
    "by_layout": ["70008", "4", "{tag:1,size:70000,flags:5,wide:-9}", "P1{tag:5,value:6}",
                  "{id:1,kind:2,extra:3}", "low"],
    "by_class": ["34", "5", "{handle:7}", "{handle:8}", "{first:9,second:0.5}", "{}", "10"],
    "by_pointer": ["5", "4", "P1{value:1,next:P1{value:2,next:NULL}}",
                   "{kind:3,half:258,bytes:[2,1],grid:[[1,2],[3,4]]}", "ADDRESS", "NULL"],
    "by_gapped": [],
    "by_text": [r'"a\x20bcd"', "2", r'"a\x20b"', '"cd"'],
    "by_pack": ["6.5", "3", "1", "2.5", "3"],
    "scale": ["20", "2", "P1{sides:4}", "5"],
}


def recorded(work, program, *arguments):
    work.trace(work.tool("symbol", program, "--args", *arguments).stdout, program)
    return [(call.name, [re.sub("0x[0-9a-f]+", "ADDRESS", value) for value in call.values])
            for call in work.calls()]


def reasons(work, *arguments):
    text = work.tool("symbol", "--args", *arguments).stdout
    found = dict(re.findall(r"^# (\S+) has no prototype: (.*)$", text, re.MULTILINE))
    assert all(f"\nfunction = {name}\n" in text for name in found)
    return found


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-gdwarf-5"), ("g++", "-gdwarf-4 -fdebug-types-section -O0"),
    ("clang++", "-gdwarf-5"), ("clang++", "-gdwarf-4 -O0"),
])
def test_cxx_values(work, compiler, flags):
    program = work.compile("symbol_types.cpp", "-std=c++17", *flags.split(), compiler=compiler)
    calls = recorded(work, program, "-e", "by_", "-e", "Shape::scale", "-e", "SharedC2")
    for word, expected in CXX_VALUES.items():
        assert [values for name, values in calls if word in name] == [expected]
    # A base's constructor takes the table of virtual bases between `this` and its parameter.
    assert [values[-1] for name, values in calls if "SharedC2" in name] == ["41"]


def test_files_with_their_own_struct_of_one_name(work):
    for name, member, value in [("first", "int", "7"), ("second", "double", "0.5")]:
        work.write(f"{name}.c", f"""
            struct state {{ {member} value; }};
            struct box {{ struct state *state; }};
            __attribute__((noipa)) void {name}(struct box *box) {{ box->state = 0; }}
            __attribute__((noipa)) static void twin({member} value) {{ (void)value; }}
            static struct state state = {{{value}}};
            void run_{name}(void) {{ {name}(&(struct box){{&state}}); twin(1); }}
        """)
    main = work.write("main.c", "void run_first(void), run_second(void);"
                                "int main(void) { run_first(); run_second(); }")
    program = work.compile(main, "-g", "-O0", "first.c", "second.c")
    assert recorded(work, program, "-e", "^(first|second|twin)$") == [
        ("first", ["void", "1", "P1{state:P1{value:7}}"]), ("twin", []),
        ("second", ["void", "1", "P1{state:P1{value:0.5}}"]), ("twin", [])]
    assert "share its name" in reasons(work, program, "-e", "^twin$")["twin"]


def test_enums_over_one_integer_type_keep_their_own_names(work):
    app = work.compile(work.write("app.cpp", """
        struct Nothing {};
        struct Holder { Nothing nothing; unsigned count; };
        enum Colour : unsigned { RED, GREEN };
        enum Size : unsigned { SMALL, LARGE };
        extern "C" {
        void step1(Holder *) {}
        void step2(Colour) {}
        void step3(Size) {}
        }
        int main() { Holder holder = {{}, 5}; step1(&holder); step2(GREEN); step3(LARGE); }
        """), "-g", "-O0")
    work.trace(work.tool("symbol", app, "-e", "^step", "--args").stdout, app)
    assert [call.values[-1] for call in work.calls()] == ["P1{count:5}", "GREEN", "LARGE"]


def test_names_that_are_keywords_of_configurations(work):
    program = work.compile(work.write("main.c", """
        struct class { int class, out, bool; };
        typedef struct { unsigned char size_t; } inout;
        __attribute__((noipa)) int out(struct class class, inout *out, int inout) { return 0; }
        int main(void) { return out((struct class){1, 2, 3}, &(inout){4}, 5); }
    """), "-g", "-O0")
    assert recorded(work, program, "-e", "^out$") == [
        ("out", ["0", "3", "{class_:1,out:2,bool_:3}", "P1{size_t_:4}", "5"])]


CHANGED = """
    struct pair { long a, b; };
    __attribute__((noinline)) static long helper(int unused, const struct pair *p, int fixed)
    {
        return p->b * fixed;
    }
    double old_style(x) float x; { return x; }
    int main(int argc, char **argv) { return helper(argc, &(struct pair){1, argc}, 3); }
"""


@pytest.mark.parametrize("compiler, flags, name, reason", [
    ("gcc", "-g", "helper", "optimiser's copy"),
    ("clang", "-g", "helper", "clang may have changed"),
    ("clang", "-gdwarf-4 -Dstatic= -flto -fuse-ld=lld", "helper", "clang may have changed"),
    ("clang", "-g -O0", "helper", None),
    ("gcc", "-g", "old_style", "old-style definition"),
    ("gcc", "-g1", "^main$", "has no types"),
    ("gcc", "-g0", "^main$", "no DWARF"),
])
def test_doubtful_functions_get_a_reason_instead(work, compiler, flags, name, reason):
    program = work.compile(work.write("main.c", CHANGED), *flags.split(), compiler=compiler)
    found = list(reasons(work, program, "-e", name).values())
    assert [reason in text for text in found] == ([True] if reason else [])


def test_imports_take_the_shipped_prototypes(work):
    program = work.compile(work.write("main.c", """
        int close(int);
        __attribute__((noipa)) int send(int own) { return own; }
        int main(void) { close(-5); return send(0); }
    """), "-g", "-O0", "-rdynamic")
    configuration = work.tool("symbol", program, "--args", "-e", "^(close|send)$").stdout
    assert "errno = yes" in configuration
    assert recorded(work, program, "-e", "^(close|send)$") == [
        ("close", ["-1", "1", "-5"]), ("send", ["0", "1", "0"])]
