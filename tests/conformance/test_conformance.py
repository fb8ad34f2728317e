import platform

import pytest
from conformance_runner import BUILDS, CASES, applies, check_case


def pytest_generate_tests(metafunc):
    arch = metafunc.config.getoption("--arch")
    metafunc.parametrize("case, build_name", [
        pytest.param(case, name, id=f"{case.stem}-{name}") for case in CASES for name in BUILDS
        if applies(case, name, arch, is_emulated=arch != platform.machine())])


def test_case(work, case, build_name):
    check_case(work, case, build_name)
