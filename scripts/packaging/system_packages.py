"""The tarball and the Debian package, which hold the same files."""

import gzip
import hashlib
import os
import platform
import shutil
import subprocess
from pathlib import Path

import manual
from release import CHECKOUT, LICENCES, NOTICE, SUMMARY, Release, output

COMPLETIONS = {
    "bash": "share/bash-completion/completions/stockade",
    "fish": "share/fish/vendor_completions.d/stockade.fish",
    "zsh": "share/zsh/site-functions/_stockade",
}

# The profile needs root's consent. Where that was given, the new version's helper gets it too.
POSTINST = """\
#!/bin/sh
set -e
if [ "$1" = configure ] && [ -z "$DPKG_ROOT" ] && [ -e /etc/apparmor.d/stockade-init ]; then
    /usr/bin/stockade setup --yes > /dev/null || echo "run 'sudo stockade setup' again" >&2
fi
"""


def put(path: Path, contents: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    path.chmod(mode)


def lay_out(release: Release) -> Path:
    """What goes under a prefix such as /usr/local."""
    tree = release.scratch / f"stockade-{release.version}-{platform.machine()}-linux"
    put(tree / "bin/stockade", release.command.read_bytes(), 0o755)
    put(
        tree / "bin/stockade-sh", (CHECKOUT / "crates/stockade-cli/stockade-sh").read_bytes(), 0o755
    )
    put(tree / "bin/stockade-wasi", release.wasi.read_bytes(), 0o755)
    for shell, path in COMPLETIONS.items():
        put(tree / path, output(release.command, "completions", shell).encode())
    for name, page in manual.pages(release):
        put(tree / f"share/man/man1/{name}.gz", gzip.compress(page.encode(), mtime=0))
    documents = tree / "share/doc/stockade"
    for name in output("git", "ls-files", "-z", "README.md", "docs", *LICENCES).split("\0")[:-1]:
        put(documents / name, (CHECKOUT / name).read_bytes())
    terms = [f"Stockade's licence is {release.licence}.\n", NOTICE]
    terms += [(CHECKOUT / name).read_text() for name in LICENCES]
    put(documents / "copyright", "\n".join(terms).encode())
    return tree


def tarball(release: Release, tree: Path) -> None:
    release.archive(tree, f"{tree.name}.tar.gz")


def debian(release: Release, tree: Path) -> None:
    root = release.scratch / "debian"
    shutil.copytree(tree, root / "usr")
    # Debian's zsh looks for a package's completions here.
    (root / "usr/share/zsh/site-functions").rename(root / "usr/share/zsh/vendor-completions")
    files = sorted(path for path in root.rglob("*") if path.is_file())
    fields = {
        "Package": "stockade",
        # With a tilde, a pre-release sorts before its release.
        "Version": release.version.replace("-", "~"),
        "Architecture": output("dpkg", "--print-architecture").strip(),
        "Maintainer": os.environ.get("DEB_MAINTAINER", "Stockade <stockade@example.invalid>"),
        "Installed-Size": sum(-(-file.stat().st_size // 1024) for file in files),
        "Depends": f"libc6 (>= 2.{release.oldest_glibc()}), libgcc-s1",
        "Suggests": "git",
        "Section": "devel",
        "Priority": "optional",
        "Description": f"{SUMMARY}\n"
        " A command works on a copy of your project with your toolchains, and cannot\n"
        " read your secrets, reach the network or outlive the run.",
    }
    control = "".join(f"{name}: {value}\n" for name, value in fields.items())
    sums = (f"{hashlib.md5(it.read_bytes()).hexdigest()}  {it.relative_to(root)}\n" for it in files)
    put(root / "DEBIAN/control", control.encode())
    put(root / "DEBIAN/md5sums", "".join(sums).encode())
    put(root / "DEBIAN/postinst", POSTINST.encode(), 0o755)
    subprocess.run(
        ["dpkg-deb", "--root-owner-group", "-Zxz", "--build", str(root), str(release.out)],
        env={**os.environ, "SOURCE_DATE_EPOCH": str(release.epoch)},
        check=True,
    )
