"""Random signatures, compiled by gcc and clang, decode to the values that were passed."""

import re

import pytest
from signatures import Program

FUNCTIONS = 300


def wrong_calls(work, program):
    recorded = {call.name: " ".join(call.values) for call in work.calls()}
    assert set(recorded) == {function.name for function in program.functions}
    return {function.name: (function.prototype, recorded[function.name], function.pattern)
            for function in program.functions
            if not re.fullmatch(function.pattern, recorded[function.name])}


@pytest.mark.parametrize("compiler, seed", [("gcc", 1), ("clang", 2)])
def test_random_signatures(work, compiler, seed):
    # Before version 18, clang splits an __int128 between a register and the stack, against the ABI.
    program = Program(seed, FUNCTIONS, wide_integers=compiler == "gcc")
    callees = work.compile(work.write("callees.c", program.callees()), "-c", "-g", "-O1", "-w",
                           compiler=compiler, output="callees.o")
    app = work.compile(work.write("app.c", program.caller()), callees, "-O0", "-w",
                       compiler=compiler)

    work.trace(program.configuration(), app)
    assert wrong_calls(work, program) == {}

    work.trace(work.tool("symbol", app, "-e", r"^f\d+$", "--args").stdout, app)
    assert wrong_calls(work, program) == {}
