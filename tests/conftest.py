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
def compile_once(build, tmp_path_factory, request):
    """Workspace.compile, for a program that several tests share."""
    machine = Machine(request.config.getoption("--arch"))
    return lambda *arguments: Workspace(
        build, tmp_path_factory.mktemp("shared"), machine).compile(*arguments)


@pytest.fixture(scope="session")
def scenarios(compile_once):
    return compile_once("scenarios.c")
