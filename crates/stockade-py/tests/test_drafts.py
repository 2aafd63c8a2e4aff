import os
from pathlib import Path

import pytest

import stockade


def test_a_draft_is_listed_shown_and_applied_in_parts():
    Path("kept").write_text("old\n")
    draft = stockade.sh("echo new > kept; touch added", files={"placed": ""}).changes.draft
    assert [each.draft for each in stockade.drafts()] == [draft]
    shown = stockade.diff(draft)
    assert (shown.added, shown.modified) == (2, 1) and "-old\n+new\n" in shown.patch
    assert [each.path for each in stockade.diff(draft, "kept").paths] == ["kept"]
    assert Path("kept").read_text() == "old\n"

    applied = stockade.apply(draft, ["kept"])
    assert (applied.modified, applied.left_out[0].reason) == (1, "not_named")
    assert (os.listdir(), Path("kept").read_text()) == (["kept"], "new\n")
    assert stockade.apply(draft).added == 2
    assert stockade.drafts() == []


def test_a_named_draft_of_another_workspace_grows_and_is_discarded(outside):
    for _ in range(2):
        result = stockade.sh("echo a >> log; cat log", workspace=outside, draft="work")
    assert result.stdout == "a\na\n"
    assert stockade.drafts() == [] and stockade.drafts(workspace=outside)[0].named
    stockade.discard("work", workspace=outside)
    assert stockade.drafts(workspace=outside) == [] and os.listdir(outside) == []


def test_a_conflict_needs_force():
    draft = stockade.sh("echo theirs > file").changes.draft
    Path("file").write_text("mine")
    with pytest.raises(stockade.ConflictError):
        stockade.apply(draft)
    stockade.apply(draft, force=True)
    assert Path("file").read_text() == "theirs\n"


def test_nothing_named_never_means_everything():
    draft = stockade.sh("touch made").changes.draft
    for arguments in ([stockade.sh("true").changes.draft], [draft, []]):
        with pytest.raises(stockade.InvalidArgsError):
            stockade.apply(*arguments)
    assert os.listdir() == []
