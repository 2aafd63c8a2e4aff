//! What a command can make the proxy spend, and what a run with no grant pays.

use super::server::Server;
use super::{grant, python, refs, words};
use crate::support::{World, binary};

as_unprivileged!(connections_hold_up_to_the_limit_and_no_further);
fn connections_hold_up_to_the_limit_and_no_further(world: &World) {
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
    let port = Server::echo().port;
    world.write(
        "open.py",
        format!(
            "import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
links = []
try:
    while len(links) < 1100:
        link = socket.create_connection(('good.test', {port}))
        link.sendall(b'\\0'); link.recv(1); links.append(link)
except OSError: pass
for link in links: link.sendall(b'1')
print(sum(link.recv(1) == b'1' for link in links))"
        ),
    );
    let options = grant(port).join(" ");
    let ran = world.host(&format!(
        "ulimit -Sn 1024; $STOCKADE run {options} python3 open.py"
    ));
    ran.prints("1024\n").stderr_has("over 1024 at once");
}

as_unprivileged!(an_endless_head_is_refused);
fn an_endless_head_is_refused(world: &World) {
    let server = Server::files(&world.outside);
    let get = |size: usize| {
        world.write("header", format!("Big: {}", "x".repeat(size)));
        let line = format!("curl -fsS -H @header $0 http://good.test:{}/", server.port);
        ["-s", "--proxytunnel"]
            .map(|how| world.run(&refs(&grant(server.port)), &["sh", "-c", &line, how]))
    };
    for ran in get(90_000) {
        ran.fails();
    }
    assert_eq!(server.heard(), "");
    for ran in get(60_000) {
        ran.prints("hello\n");
    }
}

as_unprivileged!(a_flood_of_lookups_does_not_hold_off_the_time_limit);
fn a_flood_of_lookups_does_not_hold_off_the_time_limit(world: &World) {
    let code = "for n in range(2_000_000):
    try: socket.gethostbyname(f'n{n}.test')
    except OSError: pass";
    let result = python(world, &words("--json --timeout 1s"), code)
        .exits(124)
        .json();
    assert!(result["denials"].as_array().unwrap().len() <= 64);
}

on_both_backends!(only_a_grant_starts_the_proxy);
fn only_a_grant_starts_the_proxy(world: &World) {
    for (options, expected) in [(&[][..], false), (&["--net", "good.test"], true)] {
        let run = world.program(binary()).args(["run"]).args(options);
        let running = run.args(["sh", "-c", "echo ready; cat"]).spawn();
        running.wait_for("ready");
        let threads = world.host(&format!("cat /proc/{}/task/*/comm", running.id()));
        assert_eq!(threads.stdout.contains("stockade-proxy"), expected);
        running.finish().succeeds();
    }
}
