"""The cases again, with a prototype for each function: such calls take a path of their own."""

from conformance_runner import CASES, applies, check_case
from emulation import Machine


def pytest_generate_tests(metafunc):
    machine = Machine(metafunc.config.getoption("--arch"))
    cases = [case for case in CASES if applies(case, "gcc", machine.arch, machine.is_foreign)]
    metafunc.parametrize("case", cases, ids=lambda case: case.stem)


def test_case(work, case):
    check_case(work, case, spelling="long {}(long first, void *second)")
