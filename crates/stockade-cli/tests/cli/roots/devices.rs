//! `--device` and `--gpu`, on devices that only give zeros.

use super::furnish;
use crate::support::{World, installed, is_root, result};

macro_rules! with_devices {
    ($name:ident) => {
        mod $name {
            declare_tests!(namespaces, run_with_devices: root Root, unprivileged Unprivileged);
            fn namespaces(world: &super::World) {
                super::$name(world);
            }

            declare_tests!(landlock, run_with_devices: root Root, unprivileged Unprivileged);
            fn landlock(world: &super::World) {
                world.prefer_landlock();
                super::$name(world);
            }
        }
    };
}

/// Those that can be read and written, of the ones that no sandbox has unasked.
const USABLE: &str =
    "cd /dev; for it in by-id/link closed decoy grouped nvidia0 nvidia1 nvidiactl; do
    if head -c1 $it > /dev/null && echo >> $it; then printf '%s ' $it; fi; done";

with_devices!(a_device_works_once_granted_and_is_an_exception);
fn a_device_works_once_granted_and_is_an_exception(world: &World) {
    world.sh(&[], USABLE).prints("");
    let options = [
        "--device=/dev/by-id/link",
        "--device=/dev/grouped",
        "--device=/dev/null",
    ];
    let ran = world.result(&options, USABLE);
    assert_eq!(ran["stdout"], "by-id/link decoy grouped ");
    let excepts = |path| result::excepts(&ran, "paths", path);
    assert!(excepts("/dev/decoy") && excepts("/dev/grouped") && !excepts("/dev/null"));
    world.sh(&options, "chmod 600 /dev/decoy").fails();
    match world.sh(&["--device=/dev/closed"], USABLE) {
        ran if is_root() => ran.prints("closed "),
        ran => ran.exits(125).stderr_has("you may not use it yourself"),
    };
    let _stopper = crate::boxes::Boxed::with_namespaces(world);
    world
        .sh(&["--box=b", "--device=/dev/grouped"], USABLE)
        .prints("grouped ");
    world
        .sh(&["--box=b", "--device=/dev/decoy", "--json"], "true")
        .refusal("E_CONFLICT");
    world.host("ln -s /dev/decoy planted; touch file");
    for path in ["planted", "file", "/dev/missing", "/dev"] {
        world
            .sh(&["--json", "--device", path], "true")
            .refusal("E_INVALID_ARGS");
    }
}

with_devices!(a_gpu_comes_with_its_driver);
fn a_gpu_comes_with_its_driver(world: &World) {
    world
        .sh(&["--gpu"], USABLE)
        .prints("nvidia0 nvidia1 nvidiactl ");
    world.sh(&["--gpu=1"], USABLE).prints("nvidia1 nvidiactl ");
    world
        .sh(&["--gpu=2", "--json"], "true")
        .refusal("E_UNENFORCEABLE");
    world
        .sh(&["--gpu=some", "--json"], "true")
        .refusal("E_INVALID_ARGS");
    if world.has_namespaces() && furnish(world) {
        let line = "test -s $LD_LIBRARY_PATH/libcuda.so.1 && head -c1 /dev/nvidia-uvm";
        world.sh(&["--image=box", "--gpu"], line).prints("\0");
        world.sh(&["--image=box"], line).fails();
    }
}

with_devices!(a_drivers_requests_pass_and_those_that_change_a_file_do_not);
fn a_drivers_requests_pass_and_those_that_change_a_file_do_not(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    // The kernel looks at the descriptor only if the filter lets the call through.
    let ask = "import ctypes
libc = ctypes.CDLL(None, use_errno=True)
for request in 0xc020462a, 0x30000001, 0x40086602:
    libc.ioctl(999, ctypes.c_uint(request), 0); print(ctypes.get_errno() == 9, end=' ')";
    let wanted = match world.has_namespaces() {
        true => ["True True True "; 2],
        false => ["False False False ", "True True False "],
    };
    world.python3(&[], ask).prints(wanted[0]);
    world
        .python3(&["--device=/dev/decoy"], ask)
        .prints(wanted[1]);
}
