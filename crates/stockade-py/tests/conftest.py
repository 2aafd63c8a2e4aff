"""The tests run against the installed wheel: see scripts/test-python."""

import os
import tempfile
from pathlib import Path

import pytest
from support import Waiter, need_only_loopback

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


@pytest.fixture
def offline(monkeypatch):
    """Leaves a framework no network, and none of the caller's keys or settings."""
    need_only_loopback()
    for name in list(os.environ):
        if name not in ("HOME", "PATH", "CI", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
            monkeypatch.delenv(name)


@pytest.fixture
def box_options():
    """For each box of the frameworks' tests, which a module can import and give others."""
    return {}


@pytest.fixture
def temporary(workspace, monkeypatch):
    """Returns what lists the empty workspaces that the frameworks' boxes have now."""
    directory = workspace.parent.parent / "tmp"
    directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return lambda: list(directory.glob("stockade-*"))
