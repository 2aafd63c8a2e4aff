use stockade::{Confined, Sandbox};

use super::{grant, sh};
use crate::network::server::Server;
use crate::support::{World, eventually};

for_each_user_in_process!(a_grant_works_from_inside_an_async_runtime_and_leaves_no_thread);
fn a_grant_works_from_inside_an_async_runtime_and_leaves_no_thread(world: &World) {
    let port = Server::files(&world.outside).port;
    let command = sh(&format!("curl -fsS 127.0.0.1:{port}"));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let run = |grant| runtime.block_on(async { Confined::detect().run(&command, &grant).unwrap() });
    assert!(!run(grant(world)).success());
    let outcome = run(grant(world).host_port(port));
    assert_eq!(outcome.stdout_text(), "hello\n");
    assert_eq!(outcome.destinations, [format!("127.0.0.1:{port}")]);
    let threads = format!("cat /proc/{}/task/*/comm || true", std::process::id());
    eventually("the proxy is gone", || {
        !world.host(&threads).stdout.contains("stockade-proxy")
    });
}
