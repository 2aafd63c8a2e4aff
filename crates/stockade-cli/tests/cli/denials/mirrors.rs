//! An installer is told of the user's mirror, with its port and its private address.

use super::follow::follow;
use crate::network::server::Server;
use crate::support::{SECRET, World};

/// A registry of one package on loopback, which npm is set to use by the name `host`.
fn mirror(world: &World, host: &str) -> Server {
    let versions =
        r#""dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": {"version": "1.2.3"}}"#;
    world.write(
        &world.in_outside("made-up"),
        format!(r#"{{"name": "made-up", {versions}}}"#),
    );
    let server = Server::files(&world.outside);
    let place = format!("//{host}:{}/", server.port);
    let calm = "fetch-retries=0\nupdate-notifier=false";
    let settings = format!("registry=http:{place}\n{place}:_authToken={SECRET}\n{calm}\n");
    world.write(&world.in_home(".npmrc"), settings);
    server
}

/// It says nothing of the port.
const INSTALLER: &str = "npm view made-up version 2>/dev/null";

for_each_user!(a_mirror_is_named_with_its_port);
fn a_mirror_is_named_with_its_port(world: &World) {
    let server = mirror(world, "mirror.test");
    let followed = follow(world, &["--resolve", "mirror.test=127.0.0.1"], INSTALLER);
    let name = format!("mirror.test:{}", server.port);
    followed.advised(&["--net", &name]).printed("1.2.3\n");
    assert!(!server.heard().contains(SECRET));
}

as_root!(a_mirror_with_a_private_address_takes_one_recovery);
fn a_mirror_with_a_private_address_takes_one_recovery(world: &World) {
    // The test has a mount namespace of its own.
    let hosts = world.write(
        &world.in_outside("hosts"),
        "127.0.0.1 localhost mirror.test\n",
    );
    world.host(&format!("mount --bind {hosts} /etc/hosts"));
    let port = mirror(world, "mirror.test").port;
    let (name, address) = (format!("mirror.test:{port}"), format!("127.0.0.1:{port}"));
    let followed = follow(world, &["--net", "other.test"], INSTALLER);
    followed
        .advised(&["--net", &name, "--net", &address])
        .printed("1.2.3\n");
}
