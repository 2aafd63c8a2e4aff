"""Runs a command under a seccomp filter that stands in for another kernel.

outer_filter.py marked MARK ERRNO NUMBER,... COMMAND...
    Those calls fail with ERRNO, and never reach the kernel, if their sixth argument is MARK.
outer_filter.py landlock-abi VERSION COMMAND...
    The command's own threads are told that Landlock has this ABI version. On x86-64 only.
"""

import ctypes
import os
import signal
import struct
import sys

# An opcode, how many instructions to skip if true and if false, and an operand.
Instruction = tuple[int, int, int, int]

LD, JEQ, RET = 0x20, 0x15, 0x06
ERRNO, TRACE, ALLOW = 0x0005_0000, 0x7FF0_0000, 0x7FFF_0000
NUMBER, ARGUMENTS = 0, 16

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int) -> None:
    if getattr(libc, function)(*map(ctypes.c_long, arguments)) < 0:
        raise OSError(ctypes.get_errno(), function)


def install(numbers: list[int], argument: int, value: int, action: int) -> None:
    """Gives `action` to those calls, where that argument has that value."""
    set_seccomp, set_no_new_privs, mode_filter = 22, 38, 2
    code: list[Instruction] = [(LD, 0, 0, NUMBER)]
    code += [(JEQ, len(numbers) - index, 0, number) for index, number in enumerate(numbers)]
    code += [(RET, 0, 0, ALLOW), (LD, 0, 0, ARGUMENTS + 8 * argument), (JEQ, 0, 1, value)]
    code += [(RET, 0, 0, action), (RET, 0, 0, ALLOW)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in code))
    header = ctypes.create_string_buffer(struct.pack("HP", len(code), ctypes.addressof(program)))
    call("prctl", set_no_new_privs, 1, 0, 0, 0)
    call("prctl", set_seccomp, mode_filter, ctypes.addressof(header), 0, 0)


def with_landlock_abi(version: int, command: list[str]) -> int:
    """A filter alone can return no positive number, and a listener would take the place of
    Stockade's own. So the filter stops the query for a tracer, which answers it."""
    landlock_create_ruleset, ask_version = 444, 1
    trace_me, poke_user, resume, set_options = 0, 6, 7, 0x4200
    trace_clone, trace_seccomp, exit_kill = 0x8, 0x80, 0x10_0000
    event_seccomp, wait_for_all = 7, 0x4000_0000
    rax, orig_rax = 10 * 8, 15 * 8

    child = os.fork()
    if child == 0:
        call("ptrace", trace_me, 0, 0, 0)
        install([landlock_create_ruleset], 2, ask_version, TRACE)
        os.execvp(command[0], command)
    os.waitpid(child, 0)
    call("ptrace", set_options, child, 0, trace_clone | trace_seccomp | exit_kill)
    call("ptrace", resume, child, 0, 0)
    while True:
        thread, status = os.waitpid(-1, wait_for_all)
        if not os.WIFSTOPPED(status):
            if thread == child:
                return os.waitstatus_to_exitcode(status)
            continue
        # Tracing itself causes these two.
        stop = os.WSTOPSIG(status)
        passed_on = 0 if stop in (signal.SIGTRAP, signal.SIGSTOP) else stop
        try:
            if status >> 16 == event_seccomp:
                call("ptrace", poke_user, thread, orig_rax, -1)
                call("ptrace", poke_user, thread, rax, version)
            call("ptrace", resume, thread, 0, passed_on)
        except ProcessLookupError:
            pass  # Another thread has ended the process.


def main() -> None:
    match sys.argv[1:]:
        case ["marked", mark, errno, numbers, *command]:
            install([int(it) for it in numbers.split(",")], 5, int(mark), ERRNO | int(errno))
            os.execvp(command[0], command)
        case ["landlock-abi", version, *command]:
            sys.exit(with_landlock_abi(int(version), command))
        case _:
            sys.exit(__doc__)


main()
