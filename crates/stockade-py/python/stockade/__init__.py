"""Run code that you did not write under an explicit grant, and learn exactly what held."""

from . import aio
from ._batch import Answer, Line, batch
from ._boxes import Box
from ._drafts import apply, diff, discard, drafts, undo
from ._errors import (
    ConflictError,
    DeniedError,
    InvalidArgsError,
    SandboxError,
    SetupError,
    ToolUnavailableError,
    UnenforceableError,
)
from ._native import VERSION
from ._options import BoxOptions, CommandOptions, Options, RunOptions
from ._records import Applied, Diff, Draft, Result, Undone
from ._runs import python, run, sh

__version__ = VERSION

__all__ = [
    "Answer",
    "Applied",
    "Box",
    "BoxOptions",
    "CommandOptions",
    "ConflictError",
    "DeniedError",
    "Diff",
    "Draft",
    "InvalidArgsError",
    "Line",
    "Options",
    "Result",
    "RunOptions",
    "SandboxError",
    "SetupError",
    "ToolUnavailableError",
    "Undone",
    "UnenforceableError",
    "aio",
    "apply",
    "batch",
    "diff",
    "discard",
    "drafts",
    "python",
    "run",
    "sh",
    "undo",
]
