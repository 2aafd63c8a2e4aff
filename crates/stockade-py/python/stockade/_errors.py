"""Refusals, as exceptions."""

import json
from typing import Any


class SandboxError(Exception):
    """Stockade refused or failed. A command that ran and failed is a `Result` instead."""

    code: str
    """A stable name, such as `E_UNENFORCEABLE`."""
    id: str | int | None = None
    """In a batch, the id of the line that was refused."""
    line: int | None = None
    """In a batch, the number of that line, from 1."""

    def __init__(self, action: str, subject: str, recovery: str) -> None:
        super().__init__(action, subject, recovery)
        self.action, self.subject, self.recovery = action, subject, recovery

    def __str__(self) -> str:
        text = f"cannot {self.action}: {self.subject}; {self.recovery}"
        # A submission's file name must not drive the terminal that shows a traceback.
        return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)

    def to_dict(self) -> dict[str, Any]:
        """The refusal as the command line prints it."""
        error = {name: getattr(self, name) for name in ("code", "action", "subject", "recovery")}
        place = {} if self.line is None else {"line": self.line, "id": self.id}
        return {**place, "schema": 1, "error": error}


class InvalidArgsError(SandboxError):
    """The request is malformed, or names something that is missing."""

    code = "E_INVALID_ARGS"


class UnenforceableError(SandboxError):
    """The grant or a required guarantee cannot be enforced here."""

    code = "E_UNENFORCEABLE"


class ToolUnavailableError(SandboxError):
    """The program or interpreter was not found, or cannot be executed."""

    code = "E_TOOL_UNAVAILABLE"


class DeniedError(SandboxError):
    """The grant does not allow the request."""

    code = "E_SANDBOX_DENIED"


class ConflictError(SandboxError):
    """Something else changed or holds what the request needs."""

    code = "E_CONFLICT"


class SetupError(SandboxError):
    """The sandbox or its state could not be set up."""

    code = "E_SETUP"


_BY_CODE = {kind.code: kind for kind in SandboxError.__subclasses__()}


def from_document(document: dict[str, Any]) -> SandboxError:
    said = document["error"]
    kind = _BY_CODE.get(said["code"], SandboxError)
    error = kind(said["action"], said["subject"], said["recovery"])
    error.code, error.id, error.line = said["code"], document.get("id"), document.get("line")
    return error


def from_json(text: str) -> SandboxError:
    """The extension raises what this returns."""
    return from_document(json.loads(text))
