"""The tests run against the installed wheel: see scripts/test-python."""

import tempfile
from pathlib import Path

import pytest
from support import Waiter

import stockade


@pytest.fixture(autouse=True)
def workspace(monkeypatch):
    """An empty project in a scratch home, as the current directory."""
    with tempfile.TemporaryDirectory(prefix="stockade-test-", dir="/var/tmp") as root:
        project = Path(root).resolve() / "home/project"
        project.mkdir(parents=True)
        monkeypatch.setenv("HOME", str(project.parent))
        monkeypatch.setenv("XDG_STATE_HOME", f"{root}/state")
        monkeypatch.setenv("XDG_CACHE_HOME", f"{root}/cache")
        monkeypatch.chdir(project)
        yield project
        # A prepared sandbox must not be making its directories while they are removed.
        stockade._calls._renew()


@pytest.fixture
def outside(workspace):
    """An empty directory that nothing grants."""
    directory = workspace.parent.parent / "outside"
    directory.mkdir()
    return directory


@pytest.fixture
def waiter(outside):
    return Waiter(outside)
