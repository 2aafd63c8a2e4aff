"""The source distribution and the two wheels."""

import base64
import hashlib
import os
import platform
import shutil
import stat
import subprocess
import sys
import time
import tomllib
import zipfile
from pathlib import Path

from release import CHECKOUT, LICENCES, NOTICE, SUMMARY, Release, output

PACKAGE = "crates/stockade-py"


def metadata(release: Release, name: str, summary: str) -> str:
    fields = f"Name: {name}\nVersion: {release.version}\nSummary: {summary}\n"
    return f"Metadata-Version: 2.1\n{fields}License: {release.licence}\n"


def sdist(release: Release) -> Path:
    """The whole workspace, which the lock file needs, with pyproject.toml moved to its top."""
    tree = release.scratch / "sdist" / f"stockade-{release.version}"
    wanted = ["Cargo.toml", "Cargo.lock", "README.md", "crates", "docs", *LICENCES]
    for name in output("git", "ls-files", "-z", *wanted).split("\0")[:-1]:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, tree / name)

    settings = (tree / PACKAGE / "pyproject.toml").rename(tree / "pyproject.toml")
    text = settings.read_text()
    project = tomllib.loads(text)["project"]
    if project["optional-dependencies"]["wasi"] != [f"stockade-wasi=={release.version}"]:
        sys.exit(f"set the wasi extra in {PACKAGE}/pyproject.toml to version {release.version}")
    text = text.replace('backend-path = ["', f'backend-path = ["{PACKAGE}/')
    manifest = f'manifest-path = "{PACKAGE}/Cargo.toml"'
    text = text.replace('python-source = "', f'{manifest}\npython-source = "{PACKAGE}/')
    settings.write_text(text)
    python = f"Requires-Python: {project['requires-python']}\n"
    (tree / "PKG-INFO").write_text(metadata(release, "stockade", SUMMARY) + python)
    return release.archive(tree, f"{tree.name}.tar.gz")


def main_wheel(release: Release, source: Path, profile: str) -> None:
    """It is built from the source distribution, which shows that to be whole."""
    # Cargo must not take files with the archive's old times for ones that it has built.
    output("tar", "--touch", "-xzf", source, "-C", release.scratch)
    tree = release.scratch / source.name.removesuffix(".tar.gz")
    environment = {
        **os.environ,
        "STOCKADE_WHEEL_COMMAND": str(release.command),
        "MATURIN_PEP517_ARGS": f"--profile {profile} --compatibility pypi",
        # PyO3 is built again whenever its interpreter's path changes.
        "MATURIN_PEP517_USE_BASE_PYTHON": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "SOURCE_DATE_EPOCH": str(release.epoch),
    }
    output(sys.executable, "-m", "venv", release.scratch / "venv")
    pip = [str(release.scratch / "venv/bin/python"), "-m", "pip", "wheel", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--wheel-dir", str(release.out), str(tree)], env=environment, check=True)


def wasi_wheel(release: Release) -> None:
    """One program, which installers put beside `stockade`."""
    name = f"stockade_wasi-{release.version}"
    tag = f"py3-none-manylinux_2_{release.oldest_glibc()}_{platform.machine()}"
    info, program = f"{name}.dist-info", f"{name}.data/scripts/stockade-wasi"
    summary = "The runtime behind `stockade python` and `stockade wasm`"
    about = f"Wheel-Version: 1.0\nGenerator: stockade\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files = {
        program: release.wasi.read_bytes(),
        f"{info}/METADATA": metadata(release, "stockade-wasi", summary).encode(),
        f"{info}/WHEEL": about.encode(),
        f"{info}/NOTICE": NOTICE.encode(),
        **{f"{info}/{licence}": (CHECKOUT / licence).read_bytes() for licence in LICENCES},
    }
    record = "".join(f"{path},sha256={digest(data)},{len(data)}\n" for path, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(release.out / f"{name}-{tag}.whl", "w") as wheel:
        for path, data in files.items():
            # A zip file has no time before 1980.
            entry = zipfile.ZipInfo(
                path, max(time.gmtime(release.epoch)[:6], (1980, 1, 1, 0, 0, 0))
            )
            entry.external_attr = (stat.S_IFREG | (0o755 if path == program else 0o644)) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)


def digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
