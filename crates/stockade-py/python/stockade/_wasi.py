"""Finds the `stockade-wasi` of the `wasi` extra, which need not be on PATH."""

import csv
import os
from pathlib import Path

from ._native import VERSION


def installed_runtime() -> Path | None:
    """Looks only beside this package, because `sys.path` may include a workspace."""
    if os.environ.get("STOCKADE_WASI"):
        return None
    site = Path(__file__).parent.parent
    try:
        record = (site / f"stockade_wasi-{VERSION}.dist-info/RECORD").read_text("utf-8")
    except (OSError, UnicodeError):
        return None
    paths = (site / row[0] for row in csv.reader(record.splitlines()) if row)
    return next((it for it in paths if it.name == "stockade-wasi" and it.is_file()), None)
