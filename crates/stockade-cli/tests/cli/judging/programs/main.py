"""Reads a way to behave and N. The right answer is the sum of 1 to N. Every way ends by itself."""

import os
import sys
import time


def deep(n):
    return n and n + deep(n - 1)


def spin(seconds):
    while time.process_time() < seconds:
        pass


def guess():
    low, high, reply = 1, 1000000, "?"
    while reply != "=":
        middle = (low + high) // 2
        reply = input(f"{middle}\n")
        low, high = (low, middle - 1) if reply == "<" else (middle + 1, high)


size = os.fstat(0).st_size
way, text = (os.read(0, size).decode() if size else input()).split()
n = int(text)
if way == "guess":
    sys.exit(guess())
if way == "slow":
    spin(3)
if way == "sleeping":
    time.sleep(20)
for _ in range(4 if way == "forking" else 0):
    if os.fork() == 0:
        sys.exit(spin(0.5))
    os.wait()
if way == "hungry":
    kept = b"x" * (512 << 20)
for _ in range(64 if way == "flooding" else 0):
    print(" " * (1 << 20))
if way == "crashing":
    raise IndexError
sys.setrecursionlimit(n + 100)
print(deep(n) if way == "recursive" else n * (n + 1) // 2 + (way == "wrong"))
