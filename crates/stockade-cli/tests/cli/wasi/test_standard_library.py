"""Runs inside the guest: the parts of the standard library that lean on the runtime."""

import asyncio
import csv
import decimal
import difflib
import functools
import hashlib
import importlib
import itertools
import json
import os
import re
import select
import shutil
import sqlite3
import sys
import tarfile
import tempfile
import time
import unittest
import warnings
import zlib
from collections import Counter
from pathlib import Path

# As docs/python.md lists them, and those of other systems.
ABSENT = set(
    """bz2 ctypes curses ensurepip fcntl grp idlelib lzma mmap msvcrt nt pty pwd readline resource
    ssl syslog termios tkinter tty turtle turtledemo venv winreg winsound""".split()
)


class Modules(unittest.TestCase):
    def test_all_but_the_documented_ones_import(self):
        missing = set()
        for name in sys.stdlib_module_names - {"antigravity", "this"}:
            try:
                with warnings.catch_warnings(action="ignore"):
                    if not name.startswith("_"):
                        importlib.import_module(name)
            except ImportError:
                missing.add(name)
        self.assertEqual(missing, ABSENT)

    def test_text_and_numbers(self):
        self.assertEqual(list(difflib.ndiff(["a"], ["b"])), ["- a", "+ b"])
        self.assertEqual(re.findall(r"\w+", "déjà vu"), ["déjà", "vu"])
        self.assertEqual(Counter(itertools.chain("ab", "b")), {"a": 1, "b": 2})
        self.assertEqual(json.loads(json.dumps({"é": [1.5]})), {"é": [1.5]})
        self.assertEqual(next(csv.reader(['a,"b,c"'])), ["a", "b,c"])
        self.assertEqual(str(decimal.Decimal("0.1") * 3), "0.3")
        self.assertEqual(hashlib.sha256(b"abc").hexdigest()[:8], "ba7816bf")
        self.assertEqual(zlib.decompress(zlib.compress(b"x" * 999)), b"x" * 999)

    def test_asyncio_waits(self):
        async def both():
            return await asyncio.gather(asyncio.sleep(0.02, "slow"), asyncio.sleep(0, "quick"))

        start = time.monotonic()
        self.assertEqual(asyncio.run(both()), ["slow", "quick"])
        self.assertGreaterEqual(time.monotonic() - start, 0.02)

    def test_select_sees_the_end_of_input(self):
        self.assertEqual(select.select([0], [], [], 60)[0], [0])

    def test_recursion_is_deep_and_then_an_exception(self):
        self.addCleanup(sys.setrecursionlimit, sys.getrecursionlimit())
        sys.setrecursionlimit(100_000)
        depth = functools.cache(lambda n: n and depth(n - 1) + 1)
        self.assertEqual(depth(5000), 5000)
        self.assertRaises(RecursionError, json.loads, "[" * 1_000_000)


class Files(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(dir=".")))
        self.file = self.root / "é" / "file"
        self.file.parent.mkdir()
        self.file.write_text("hello")

    def test_seek_append_and_truncate(self):
        with self.file.open("r+") as file:
            file.seek(1)
            file.write("a")
            file.truncate(4)
        with self.file.open("a") as file:
            file.write("!")
        self.assertEqual(self.file.read_text(), "hall!")
        self.assertRaises(FileExistsError, self.file.open, "x")

    def test_trees_links_and_times(self):
        os.utime(self.file, (1, 1_000_000_000))
        (self.root / "é" / "link").symlink_to("file")
        (self.root / "hard").hardlink_to(self.file)
        copy = Path(shutil.copytree(self.file.parent, self.root / "copy", symlinks=True))
        self.assertEqual((copy / "link").resolve(), (copy / "file").absolute())
        self.assertEqual((copy / "file").stat().st_mtime, 1_000_000_000)
        self.assertTrue(self.file.samefile(self.root / "hard"))
        self.assertFalse(self.file.samefile(copy / "file"))
        self.assertEqual(len(list(self.root.rglob("*"))), 7)

    def test_a_file_moves_between_mounts(self):
        moved = shutil.move(self.file, tempfile.mkdtemp())
        self.assertEqual((Path(moved).read_text(), self.file.exists()), ("hello", False))

    def test_handles_are_given_back(self):
        for _ in range(20_000):
            self.file.read_bytes()
        self.assertEqual(self.file.read_bytes(), b"hello")

    def test_an_archive_keeps_modes(self):
        with tarfile.open(self.root / "a.tar.gz", "w:gz") as archive:
            archive.add(self.file, "file")
        with tarfile.open(self.root / "a.tar.gz") as archive:
            self.assertEqual(archive.getmember("file").mode & 0o700, 0o600)

    def test_sqlite_keeps_a_database(self):
        for expected in 1, 2:
            database = sqlite3.connect(self.root / "db", autocommit=True)
            database.executescript("create table if not exists t (a); insert into t values (1)")
            self.assertEqual(database.execute("select sum(a) from t").fetchone(), (expected,))
            database.close()
