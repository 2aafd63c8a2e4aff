"""Prints the name of each event in some directories, as a dev server would get them."""

import ctypes
import os
import struct
import sys

MODIFY, MOVED, CREATE, DELETE = 0x2, 0xC0, 0x100, 0x200

libc = ctypes.CDLL(None)
events = libc.inotify_init()
for directory in sys.argv[1:]:
    assert libc.inotify_add_watch(events, directory.encode(), MODIFY | MOVED | CREATE | DELETE) > 0
print("watching", flush=True)
while batch := os.read(events, 1 << 16):
    while batch:
        (length,) = struct.unpack_from("I", batch, 12)
        print("event", batch[16 : 16 + length].rstrip(b"\0").decode() + ".", flush=True)
        batch = batch[16 + length :]
