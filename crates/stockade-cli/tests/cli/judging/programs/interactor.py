"""Has the submission find a number in 20 guesses."""

import sys

with open("input") as given:
    way, secret = given.read().split()
print(way, 1, flush=True)
for _ in range(20):
    line = input()
    print("=<>"[(int(secret) < int(line)) - (int(secret) > int(line))], flush=True)
    if int(line) == int(secret):
        sys.exit(0)
sys.exit(3)
