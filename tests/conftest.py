from pathlib import Path

import pytest
from harness import ROOT, Workspace


def pytest_addoption(parser):
    parser.addoption("--build", default=ROOT / "build", type=Path, help="where make put things")
    parser.addoption("--whole", action="store_true", help="give real programs full-size work")


@pytest.fixture(scope="session")
def build(request):
    return request.config.getoption("--build").resolve()


@pytest.fixture
def work(build, tmp_path):
    return Workspace(build, tmp_path)


@pytest.fixture(scope="session")
def scenarios(build, tmp_path_factory):
    return Workspace(build, tmp_path_factory.mktemp("scenarios")).compile("scenarios.c")
