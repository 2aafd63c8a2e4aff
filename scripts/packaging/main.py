"""Makes every package from binaries that are already built. `scripts/release` runs it."""

import argparse
import hashlib
import os
from pathlib import Path

import system_packages
import wheels
from release import Release


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--command", "--wasi", "--scratch", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--extension-profile", required=True)
    given = parser.parse_args()
    os.umask(0o022)
    given.scratch.mkdir(parents=True)
    given.out.mkdir(parents=True)
    release = Release.of(given.command, given.wasi, given.scratch, given.out)

    tree = system_packages.lay_out(release)
    system_packages.tarball(release, tree)
    system_packages.debian(release, tree)
    wheels.wasi_wheel(release)
    wheels.main_wheel(release, wheels.sdist(release), given.extension_profile)

    sums = []
    for file in sorted(release.out.iterdir()):
        sums.append(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n")
        print(f"{file.stat().st_size / 1e6:6.1f} MB  {file.name}")
    (release.out / "SHA256SUMS").write_text("".join(sums))


if __name__ == "__main__":
    main()
