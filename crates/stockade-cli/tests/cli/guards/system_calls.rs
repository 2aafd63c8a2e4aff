//! The system-call filter, through every ABI. Each call here is harmless if it is let through.

#![cfg(target_arch = "x86_64")]

use super::BACKENDS;
use crate::support::World;

const KILLED_BY_THE_FILTER: i32 = 128 + 31;

/// Runs `mov eax, NUMBER`, then `instruction`, then `ret`.
fn machine_code(number: u32, instruction: &str) -> String {
    format!(
        "import ctypes, mmap
page = mmap.mmap(-1, 4096, prot=7)
page.write(b'\\xb8' + ({number}).to_bytes(4, 'little') + bytes.fromhex('{instruction}c3'))
ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()"
    )
}

for_each_user!(a_call_through_another_abi_kills_the_process);
fn a_call_through_another_abi_kills_the_process(world: &World) {
    let (syscall, int_0x80) = ("0f05", "cd80");
    // Each is `getpid`.
    let native = machine_code(39, syscall);
    let x32 = machine_code(0x4000_0000 | 39, syscall);
    let i386 = machine_code(20, int_0x80);

    world.host_python3(&x32);
    // A kernel built without i386 calls faults before any filter.
    let on_host = world.program("python3").args(["-c", &i386]).run();
    let expected = if on_host.status.success() {
        KILLED_BY_THE_FILTER
    } else {
        128 + 11
    };
    for backend in &BACKENDS {
        world.python3(backend, &native).succeeds();
        world.python3(backend, &x32).exits(KILLED_BY_THE_FILTER);
        world.python3(backend, &i386).exits(expected);
    }
}

for_each_user!(io_uring_is_refused_because_it_would_bypass_the_filter);
fn io_uring_is_refused_because_it_would_bypass_the_filter(world: &World) {
    let set_up = "import ctypes
print(ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) >= 0)";
    for backend in &BACKENDS {
        world.python3(backend, set_up).prints("False\n");
    }
    let setting = std::fs::read_to_string("/proc/sys/kernel/io_uring_disabled");
    if setting.is_ok_and(|setting| setting == "0\n") {
        world.host_python3(set_up).prints("True\n");
    }
}

for_each_user!(a_new_user_namespace_cannot_be_made);
fn a_new_user_namespace_cannot_be_made(world: &World) {
    world.sh(&[], "unshare --user true").fails();
    world.host("unshare --user true");
}
