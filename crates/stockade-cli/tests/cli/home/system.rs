//! Systems that keep their parts elsewhere, and users whom only a directory service knows.

use super::{Login, install};
use crate::support::{World, binary};

/// Covers a system directory with a writable copy, in the test's own mount namespace.
fn make_writable(world: &World, directory: &str) {
    let layer = world.mkdir(&world.in_outside(&format!("layers{directory}")));
    world.host(&format!(
        "cd {layer}; mount -t tmpfs tmpfs .; cd {layer}; mkdir upper work
        mount -t overlay -o lowerdir={directory},upperdir=upper,workdir=work overlay {directory}"
    ));
}

as_root!(parts_of_the_system_that_are_links_into_var_work);
fn parts_of_the_system_that_are_links_into_var_work(world: &World) {
    let var = world.in_outside("var");
    install(world, &format!("{var}/usrlocal"), "local", "anywhere");
    install(world, &format!("{var}/opt/app"), "app", "lib");
    world.write(&format!("{var}/certificates/pem/root.pem"), "certificate\n");
    make_writable(world, "/etc");
    make_writable(world, "/usr");
    world.host(&format!(
        "mount -t tmpfs -o mode=755 tmpfs /opt; ln -s {var}/opt/app /opt/app
        mkdir -p /etc/ssl; rm -rf /etc/ssl/certs; ln -s {var}/certificates/pem /etc/ssl/certs
        rm -rf /usr/local; ln -s ..{var}/usrlocal /usr/local"
    ));
    let login = Login::new(world, &["/opt/app/bin"]);
    let line = "cat /etc/ssl/certs/root.pem; /usr/local/bin/local; app";
    login.agrees(line, "certificate\nlocal-works\napp-works\n");
    login.withholds(&[&format!("{var}/certificates/key"), &format!("{var}/other")]);
}

for_each_user!(a_home_behind_a_link_has_its_programs);
fn a_home_behind_a_link_has_its_programs(world: &World) {
    install(world, "opt/tool", "tool", "lib");
    let home = world.in_outside("link/home");
    world.host(&format!(
        "ln -s .. {}/link; mkdir ~/bin; ln -s {home}/opt/tool/bin/tool ~/bin",
        world.outside
    ));
    let login = Login::new(world, &[&format!("{home}/bin")]).with("HOME", &home);
    login.agrees("tool", "tool-works\n");
    login.withholds(&["notes"]);
}

as_root!(a_group_that_only_a_directory_service_knows_has_its_name);
fn a_group_that_only_a_directory_service_knows_has_its_name(world: &World) {
    let copy = world.in_outside("stockade");
    std::fs::copy(binary(), &copy).unwrap();
    let service = r#"[ "$*" = "group 61300" ] && echo 'domain users:*:61300:ada'"#;
    let getent = world.write_script(&world.in_outside("getent"), service);
    world.host(&format!(
        "mount --bind {getent} /usr/bin/getent; chown -R 61234 {}",
        world.root
    ));
    let name = |gid: u32| {
        world.host(&format!(
            "USER=ada setpriv --reuid 61234 --regid {gid} --clear-groups {copy} sh 'id -un; id -gn'"
        ))
    };
    name(61300).prints("ada\ndomain users\n");
    // With no answer, the group is the user's own.
    name(61301).prints("ada\nada\n");
}

for_each_user!(a_granted_home_is_whole_under_its_variable);
fn a_granted_home_is_whole_under_its_variable(world: &World) {
    world.write(&world.in_home(".cache/pip/file"), "");
    world.write(&world.in_home(".cache/other/file"), "beside\n");
    let hidden = world.decoy(&world.in_home(".cache/hidden"));
    let line = "git config user.name; cat ~/.cache/other/file; ! cat ~/.cache/hidden";
    for run in Login::new(world, &[]).each(&["--read", &world.home, "--hide", &hidden], line) {
        run.run().prints("Scratch User\nbeside\n");
    }
}
