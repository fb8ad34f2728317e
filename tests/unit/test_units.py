"""Runs each unit test program, as built plainly and under ASan and UBSan."""

import subprocess
from pathlib import Path

import pytest
from harness import ROOT, TIME_LIMIT_S

NAMES = sorted(path.stem for path in Path(__file__).parent.glob("test_*.c"))


@pytest.mark.parametrize("variant", ["tests", "sanitized/tests"])
@pytest.mark.parametrize("name", NAMES)
def test_unit(build, name, variant):
    done = subprocess.run([build / variant / name], cwd=ROOT, capture_output=True, text=True,
                          errors="replace", timeout=TIME_LIMIT_S)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\nok 1 " in done.stdout and "# SKIP" not in done.stdout
