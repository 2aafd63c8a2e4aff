"""The frameworks where there are no namespaces, and so the copy has a path of its own."""

import asyncio
import uuid

import pytest
import test_inspect
import test_openai_agents

pytestmark = pytest.mark.usefixtures("offline")

sample, client = test_inspect.sample, test_openai_agents.client
test_an_evaluation = test_inspect.test_an_evaluation_is_scored_and_sees_only_its_samples
test_a_given_workspace = test_inspect.test_a_given_workspace_is_copied_and_paths_start_at_its_top
test_an_agent = test_openai_agents.test_an_agent_works_on_its_manifest_and_leaves_nothing
test_a_resume = test_openai_agents.test_a_resumed_session_has_its_snapshots_files
test_a_snapshot = test_openai_agents.test_a_snapshot_keeps_closed_files_and_a_growing_log
test_self_check = test_inspect.test_self_check


@pytest.fixture
def box_options():
    return {"backend": "linux_landlock"}


def test_only_a_written_files_path_is_moved_among_arguments(sample):
    directory = f"/tmp/{uuid.uuid4()}"

    async def main():
        async with sample() as box:
            await box.write_file(f"{directory}/settings", f"cache={directory}/cache\n")
            found = await box.exec(["grep", "-c", f"{directory}/cache", f"{directory}/settings"])
            assert found.stdout == "1\n"

    asyncio.run(main())
