"""What a fresh interpreter loads."""

import subprocess
import sys

import pytest


def printed_by(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_the_package_imports_no_framework():
    loaded = printed_by("import stockade, sys; print(*sys.modules)")
    assert "stockade.aio" in loaded
    assert not {"agents", "inspect_ai", "pydantic", "ray"} & set(loaded)


@pytest.mark.usefixtures("offline")
def test_inspect_finds_the_provider_by_its_entry_point():
    script = """
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv
print(registry_find_sandboxenv("stockade").__module__)
"""
    assert printed_by(script) == ["stockade.inspect"]
