import platform
from pathlib import Path

import pytest
from emulation import Machine
from harness import ROOT, Workspace


def pytest_addoption(parser):
    parser.addoption("--build", default=ROOT / "build", type=Path, help="where make put things")
    parser.addoption("--whole", action="store_true", help="give real programs full-size work")
    parser.addoption("--arch", default=platform.machine(), help="another one runs under qemu")


def pytest_ignore_collect(collection_path, config):
    if collection_path == ROOT / "tests" / "aarch64" and config.getoption("--arch") != "aarch64":
        return True
    return None


@pytest.fixture(scope="session")
def build(request):
    return request.config.getoption("--build").resolve()


@pytest.fixture
def work(build, tmp_path, request):
    return Workspace(build, tmp_path, Machine(request.config.getoption("--arch")))


@pytest.fixture(scope="session")
def scenarios(build, tmp_path_factory, request):
    machine = Machine(request.config.getoption("--arch"))
    return Workspace(build, tmp_path_factory.mktemp("scenarios"), machine).compile("scenarios.c")
