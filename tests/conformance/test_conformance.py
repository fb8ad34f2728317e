import platform

import pytest
from conformance_runner import BUILDS, CASES, applies, check_case

RUNS = [pytest.param(case, name, id=f"{case.stem}-{name}")
        for case in CASES for name in BUILDS if applies(case, name, platform.machine())]


@pytest.mark.parametrize("case, build_name", RUNS)
def test_case(work, case, build_name):
    check_case(work, case, build_name)
