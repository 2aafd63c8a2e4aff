"""A project for the container's test to work on."""

import socket


def count(port: int) -> int:
    with socket.create_connection(("localhost", port)) as redis:
        redis.sendall(b"INCR visits\r\n")
        return int(redis.recv(99)[1:])
