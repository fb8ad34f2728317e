import pytest
from conformance_runner import BUILDS, CASES, applies
from emulation import Machine


def pytest_generate_tests(metafunc):
    """Gives a test each `case` that can run, as gcc builds it or under each `build_name`."""
    machine = Machine(metafunc.config.getoption("--arch"))

    def cases(build_name):
        return [case for case in CASES
                if applies(case, build_name, machine.arch, machine.is_foreign)]

    if "build_name" in metafunc.fixturenames:
        metafunc.parametrize("case, build_name", [
            pytest.param(case, name, id=f"{case.stem}-{name}")
            for name in BUILDS for case in cases(name)])
    elif "case" in metafunc.fixturenames:
        metafunc.parametrize("case", cases("gcc"), ids=lambda case: case.stem)
