"""What runs wrote: listing, showing, applying, undoing and discarding it."""

import json
import os

from ._calls import blocking
from ._errors import InvalidArgsError
from ._native import Drafts
from ._options import Path, Paths
from ._records import Applied, Diff, Draft, Undone


def drafts(*, workspace: Path | None = None) -> list[Draft]:
    """The workspace's drafts, newest first."""
    return [Draft(entry) for entry in json.loads(Drafts(workspace).list())]


def diff(draft: str | None, paths: Paths = (), *, workspace: Path | None = None) -> Diff:
    """A draft's changes. `paths` start from the top of the workspace, and narrow it."""
    listed, patch = Drafts(workspace).diff(_named(draft), _listed(paths))
    return Diff(json.loads(listed), patch)


def apply(
    draft: str | None,
    paths: Paths | None = None,
    *,
    force: bool = False,
    include_ignored: bool = False,
    include_sensitive: bool = False,
    workspace: Path | None = None,
) -> Applied:
    """Moves a draft's changes, or those at `paths`, into the real tree."""
    drafts, name = Drafts(workspace), _named(draft)
    chosen = [] if paths is None else _listed(paths)
    if paths is not None and not chosen:
        recovery = "name some, or leave `paths` out to apply everything"
        raise InvalidArgsError(f"apply draft {name}", "the list of paths is empty", recovery)
    switches = force, include_ignored, include_sensitive
    return Applied(
        json.loads(blocking(lambda ending: drafts.apply(name, chosen, *switches, ending)))
    )


def discard(
    draft: str | None, paths: Paths | None = None, *, workspace: Path | None = None
) -> None:
    """Throws a draft away, or only its changes at `paths`."""
    Drafts(workspace).discard(_named(draft), None if paths is None else _listed(paths))


def undo(*, force: bool = False, workspace: Path | None = None) -> Undone:
    """Reverses the newest apply that has not been undone."""
    drafts = Drafts(workspace)
    return Undone(json.loads(blocking(lambda _: drafts.undo(force))))


def _named(draft: str | None) -> str:
    # A run that changed nothing gives None, which must not come to mean another run's draft.
    if draft is None:
        recovery = "check `changes.draft` first: a run that changed nothing leaves none"
        raise InvalidArgsError("find the draft", "it is None", recovery)
    return draft


def _listed(paths: Paths) -> list[Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
