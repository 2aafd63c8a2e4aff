//! What no grant allows either works as on the host, or has a denial that says what happened.

use serde_json::json;

use super::follow::{BACKENDS, follow};
use crate::support::{World, installed, is_root, result, skip};

#[track_caller]
fn is_explained(world: &World, options: &[&str], line: &str, subject: &str) {
    world.host(line);
    let result = world.result(options, line);
    let said = &result::denial(&result, "unsupported")["subject"];
    assert!(said.as_str().unwrap().contains(subject), "{result}");
}

for_each_user!(fakeroot_works_or_is_explained);
fn fakeroot_works_or_is_explained(world: &World) {
    if !installed(&["fakeroot"]) {
        return;
    }
    let line = "touch file; fakeroot sh -ec 'chown 5:6 file; chgrp 7 file; stat -c %u:%g file'";
    world.sh(&BACKENDS[0], line).prints("5:7\n");
    is_explained(world, &BACKENDS[1], line, "System V");
}

for_each_user!(a_change_of_owner_fails_as_it_does_without_privilege);
fn a_change_of_owner_fails_as_it_does_without_privilege(world: &World) {
    for backend in BACKENDS {
        let own = "touch file; chown $(id -u):$(id -g) file && chgrp $(id -g) file";
        world.sh(&backend, own).succeeds();
        for owner in ["5", ":5", "100000"] {
            let result = world.result(&backend, &format!("touch file; chown {owner} file"));
            let said = result["stderr"].as_str().unwrap();
            assert!(said.contains("Operation not permitted"), "{result}");
            assert_eq!(result["denials"] != json!([]), is_root(), "{result}");
        }
    }
}

as_root!(root_is_told_how_to_unpack_and_copy_the_files_of_others);
fn root_is_told_how_to_unpack_and_copy_the_files_of_others(world: &World) {
    world.write("theirs/file", "text");
    world.host("chown -R 1234:1234 theirs; tar cf theirs.tar theirs; mkdir out");
    for backend in BACKENDS {
        follow(
            world,
            &backend,
            "tar xf theirs.tar -C out && cat out/theirs/file",
        )
        .printed("text");
    }
    is_explained(
        world,
        &[],
        "cp -a theirs copy && rm -r copy",
        "another owner",
    );
    let advised = "cp -a --no-preserve=ownership theirs copy";
    world.sh(&[], advised).succeeds().never_shows("denied");
}

#[cfg(target_arch = "x86_64")]
for_each_user!(a_32_bit_program_is_explained);
#[cfg(target_arch = "x86_64")]
fn a_32_bit_program_is_explained(world: &World) {
    let exit = ".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n";
    world.write("exit.s", exit);
    world.host("as --32 exit.s -o exit.o; ld -m elf_i386 exit.o -o exit32");
    if !world
        .program("sh")
        .args(["-c", "./exit32"])
        .run()
        .status
        .success()
    {
        return skip("this kernel runs no 32-bit program");
    }
    for backend in BACKENDS {
        let ran = world.run(&backend, &["./exit32"]);
        ran.exits(159).stderr_has("32-bit");
        is_explained(world, &backend, "./exit32; true", "32-bit");
        let printed = world.result(&backend, "echo Bad system call");
        assert_eq!(printed["denials"], json!([]));
    }
}

for_each_user!(a_nested_sandbox_is_explained);
fn a_nested_sandbox_is_explained(world: &World) {
    if !installed(&["bwrap"]) {
        return;
    }
    for backend in BACKENDS {
        for line in ["unshare --map-root-user true", "bwrap --ro-bind / / true"] {
            is_explained(world, &backend, line, "nested sandbox");
        }
    }
}
