"""The files of a framework's box as a tar archive, packed and unpacked by the box's own tar."""

import errno
import io
import os
import shlex
import stat
import tarfile
from collections.abc import Callable, Iterable
from pathlib import Path

from ._framework_box import FrameworkBox

# With status 1, GNU's tar has packed everything, and a file such as a log changed meanwhile.
_PACK = """cd "$1" || exit
tar -cf - . || case $?:$(tar --version 2>&1) in 1:*GNU*) ;; 127:*) exit 127 ;; *) exit 1 ;; esac"""
# An archive needs no vetting here: unpacking it can do no more than any command can.
_UNPACK = 'cd "$1" && tar -xpof -'
_OPEN_UP = r"""cd "$1" && find . \( -type d ! -perm -500 -o -type f ! -perm -400 \) \
    -exec stat -c %a {} \; -print0 -exec chmod u+rX {} \; || :"""

Modes = dict[Path, int]


async def pack(box: FrameworkBox, skipped: set[Path], most: int) -> io.BytesIO:
    """Not every BusyBox has `tar --exclude`, so what is `skipped` is dropped afterwards."""
    closed: Modes = {}
    try:
        archive = await box.script(_PACK, ".", most=most)
    except OSError as error:
        if error.errno in (errno.EFBIG, errno.ETIMEDOUT):
            raise
        # Its one user has no capability, and cannot read past a mode.
        said = await box.script(_OPEN_UP, ".", most=most)
        for entry in said.split(b"\0")[:-1]:
            mode, _, name = entry.partition(b"\n")
            closed[Path(os.fsdecode(name))] = int(mode, 8)
        try:
            archive = await box.script(_PACK, ".", most=most)
        finally:
            await _set_modes(box, closed)
    if skipped or closed:
        archive = _rewritten(archive, skipped, lambda it: closed.get(Path(it.name), it.mode))
    return io.BytesIO(archive)


async def unpack(box: FrameworkBox, archive: bytes) -> None:
    """BusyBox gives a directory its mode before its files, so a closed one gets that last."""

    def is_closed(member: tarfile.TarInfo) -> bool:
        return member.isdir() and member.mode & stat.S_IRWXU != stat.S_IRWXU

    with tarfile.open(fileobj=io.BytesIO(archive)) as source:
        closed = {Path(it.name): it.mode for it in source if is_closed(it)}
    if closed:
        archive = _rewritten(archive, (), lambda it: it.mode | stat.S_IRWXU * is_closed(it))
    await box.script(_UNPACK, ".", stdin=archive)
    await _set_modes(box, closed)


async def _set_modes(box: FrameworkBox, modes: Modes) -> None:
    inner_first = sorted(modes.items(), reverse=True)
    lines = [f"chmod {mode:o} {shlex.quote(f'./{path}')}\n" for path, mode in inner_first]
    if lines:
        await box.script('cd "$1" && sh -e', ".", stdin=os.fsencode("".join(lines)))


def _rewritten(
    archive: bytes, skipped: Iterable[Path], mode_of: Callable[[tarfile.TarInfo], int]
) -> bytes:
    def is_skipped(name: str) -> bool:
        return any(Path(name).is_relative_to(path) for path in skipped)

    given, kept = io.BytesIO(archive), io.BytesIO()
    with tarfile.open(fileobj=given) as source, tarfile.open(None, "w:", kept) as target:
        for member in source:
            if is_skipped(member.name):
                continue
            contents = member
            if member.islnk() and is_skipped(member.linkname):
                contents = source.getmember(member.linkname)
                member.type, member.size = contents.type, contents.size
                member.linkname = contents.linkname
            member.mode = mode_of(member)
            target.addfile(member, source.extractfile(contents) if contents.isreg() else None)
    return kept.getvalue()
