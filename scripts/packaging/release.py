"""What the packages have in common."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
LICENCES = ("LICENSE-APACHE", "LICENSE-MIT")
SUMMARY = "Run code that you did not write, and learn exactly what held"
NOTICE = """\
stockade-wasi embeds CPython (PSF-2.0) and wasi-libc (Apache-2.0 WITH LLVM-exception, Apache-2.0
or MIT), as built by componentize-py. Both programs link the crates that Cargo.lock lists, and
stockade links the GNU C library (LGPL-2.1-or-later) statically. Each is under its own licence.
"""


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=CHECKOUT, text=True)


@dataclass(frozen=True)
class Release:
    version: str
    licence: str
    command: Path
    wasi: Path
    scratch: Path
    out: Path
    # The time of every file in an archive.
    epoch: int

    @staticmethod
    def of(command: Path, wasi: Path, scratch: Path, out: Path) -> "Release":
        package = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["workspace"]["package"]
        version = package["version"]
        if output(command, "--version").split() != ["stockade", version]:
            sys.exit(f"{command} is not version {version}: build it from this checkout")
        # Its help, and so the man pages, call it by its file's name.
        command = Path(shutil.copy(command, scratch / "stockade"))
        epoch = os.environ.get("SOURCE_DATE_EPOCH") or output("git", "log", "-1", "--format=%ct")
        return Release(version, package["license"], command, wasi, scratch, out, int(epoch))

    def oldest_glibc(self) -> int:
        """The minor version that `stockade-wasi` needs. No manylinux tag is older than 17."""
        needed = re.findall(r"GLIBC_2\.(\d+)", output("readelf", "--version-info", self.wasi))
        return max([17, *map(int, needed)])

    def archive(self, directory: Path, name: str) -> Path:
        """Packs `directory` under its own name, with nothing of who made it or when."""
        packed = self.out / name
        plain = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--format=pax"]
        plain += [f"--mtime=@{self.epoch}", "--pax-option=delete=atime,delete=ctime"]
        output("tar", "-czf", packed, *plain, "-C", directory.parent, directory.name)
        return packed
