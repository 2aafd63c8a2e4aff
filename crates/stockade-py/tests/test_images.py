"""Boxes on an image, by themselves and under the frameworks."""

import pytest
import test_inspect
import test_openai_agents
from support import import_image

import stockade

pytestmark = pytest.mark.usefixtures("offline")

sample, client = test_inspect.sample, test_openai_agents.client
test_an_evaluation = test_inspect.test_an_evaluation_is_scored_and_sees_only_its_samples
test_an_agent = test_openai_agents.test_an_agent_works_on_its_manifest_and_leaves_nothing
test_a_snapshot = test_openai_agents.test_a_snapshot_keeps_closed_files_and_a_growing_log


@pytest.fixture
def box_options(outside):
    import_image("small", outside / "image", {"WorkingDir": "/app"})
    return {"image": "small"}


@pytest.mark.parametrize(
    "check", ["test_read_and_write_file_text", "test_cwd_relative", "test_exec_timeout"]
)
def test_self_check(sample, check):
    test_inspect.test_self_check(sample, check)


def test_a_fork_has_the_root_and_a_directory_may_be_named(box_options, workspace):
    with stockade.Box(**box_options) as box:
        assert box.sh("echo 1 > /installed; pwd").stdout == "/app\n"
        assert box.sh("pwd", cwd=workspace).stdout == f"{workspace}\n"
        with box.fork() as fork:
            assert fork.sh("cat /installed; echo 2 > /installed").stdout == "1\n"
        assert box.read_file("/installed") == b"1\n"
    assert not stockade.sh("cat /installed", **box_options).success
