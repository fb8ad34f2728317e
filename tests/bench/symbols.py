"""symbol on a large module, beside nm."""

from measuring import heading, row

FUNCTIONS = 70_000


def mangle(number):
    names = ["store", f"Table{number % 700}", f"update_{number}"]
    return ("_ZN" + "".join(f"{len(name)}{name}" for name in names)
            + "ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESt6vectorIiSaIiEE")


def symbols(bench):
    (bench.folder / "large.s").write_text("".join(
        f".globl {name}\n.type {name}, %function\n{name}: .fill 8, 4, 0\n.size {name}, 32\n"
        for name in map(mangle, range(FUNCTIONS))))
    bench.run(["gcc", "-shared", "-nostdlib", "large.s", "-o", "large.so"])
    commands = {"nm --demangle": ["nm", "--demangle", "large.so"], **{
        f"symbol -e '{expression}'": [bench.build / "symbol", "./large.so", "-e", expression]
        for expression in ("Table42::&vector", ".")}}
    times = bench.interleave({name: lambda command=command: 1e3 * bench.seconds(command)
                              for name, command in commands.items()})
    heading(f"A module of {FUNCTIONS:,} C++ functions", "ms")
    for name, samples in times.items():
        row(name, samples, f"{samples.least / times['nm --demangle'].least:.2f}x nm")
