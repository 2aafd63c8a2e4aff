//! `--host-port`, `--publish` and `--socket`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixListener;

use serde_json::json;

use super::server::Server;
use super::{python, recovers, refs, words};
use crate::support::{World, free_port, listen_apart};

on_both_backends!(a_host_port_opens_that_port_and_is_an_exception);
fn a_host_port_opens_that_port_and_is_an_exception(world: &World) {
    let [granted, other] = [(); 2].map(|()| Server::files(&world.outside).port);
    let options = words(&format!("--host-port {granted}"));
    let line = format!("curl -fsS localhost:{granted} 127.0.0.1:{granted} [::1]:{granted}");
    let result = world.result(&refs(&options), &line);
    assert_eq!(result["stdout"], "hello\n".repeat(3), "{result}");
    let exception = &result["guarantees"]["network"]["exceptions"][0];
    assert_eq!(exception["subject"], format!("127.0.0.1:{granted}"));
    recovers(
        world,
        &options,
        &format!("curl -fsS localhost:{other}"),
        &format!("--host-port {other}"),
    );
    // Some clients send everything to the proxy.
    let both = [options.clone(), words("--net good.test")].concat();
    world
        .sh(
            &refs(&both),
            &format!("curl -fsS --noproxy '' localhost:{granted}"),
        )
        .prints("hello\n");
    let denied = [options, words("--deny-net 127.0.0.1")].concat();
    world
        .sh(&refs(&denied), &format!("curl -fsS 127.0.0.1:{granted}"))
        .fails();
}

on_both_backends!(waiting_for_its_own_server_is_no_denial);
fn waiting_for_its_own_server_is_no_denial(world: &World) {
    let port = Server::echo().port;
    let code = format!(
        "assert socket.socket().connect_ex(('127.0.0.1', {port}))\n\
         own = socket.create_server(('', {port}))\n\
         socket.create_connection(('127.0.0.1', {port}))"
    );
    for options in ["--json", "--json --net good.test"] {
        let result = python(world, &words(options), &code).succeeds().json();
        assert_eq!(result["denials"], json!([]));
    }
}

on_both_backends!(a_published_port_leads_in_while_the_run_lasts);
fn a_published_port_leads_in_while_the_run_lasts(world: &World) {
    for (address, family) in [("127.0.0.1", "AF_INET"), ("::1", "AF_INET6")] {
        let taken = listen_apart();
        let port = taken.local_addr().unwrap().port();
        let options = words(&format!("--publish {port}"));
        world
            .sh(&[&["--json"], &refs(&options)[..]].concat(), "true")
            .refusal("E_CONFLICT");
        drop(taken);
        let code = format!(
            "import socket
server = socket.create_server(('{address}', {port}), family=socket.{family})
print('ready', flush=True)
for _ in range(40):
    with server.accept()[0] as link: link.sendall(link.recv(9).upper())"
        );
        let run = world.stockade(&["run"]).args(&options);
        let running = run.args(["python3", "-c", &code]).spawn();
        running.wait_for("ready");
        for _ in 0..40 {
            let (mut link, mut answer) = (
                TcpStream::connect(("127.0.0.1", port)).unwrap(),
                String::new(),
            );
            link.write_all(b"hi").unwrap();
            link.read_to_string(&mut answer).unwrap();
            assert_eq!(answer, "HI");
        }
        running.finish().succeeds();
        TcpListener::bind(("127.0.0.1", port)).unwrap();
    }
}

on_both_backends!(a_published_servers_last_answer_arrives_whole);
fn a_published_servers_last_answer_arrives_whole(world: &World) {
    let port = free_port();
    // It fills every buffer on the way, and ends.
    let code = format!(
        "import socket
server = socket.create_server(('127.0.0.1', {port}))
print('ready', flush=True)
link, sent = server.accept()[0], 0
link.settimeout(0.2)
try:
    while sent < 1 << 27: sent += link.send(bytes(1 << 16))
except socket.timeout: pass
print(sent, 'sent', flush=True)"
    );
    let run = world.stockade(&["run", "--publish", &port.to_string()]);
    let running = run.args(["python3", "-c", &code]).spawn();
    running.wait_for("ready");
    let mut link = TcpStream::connect(("127.0.0.1", port)).unwrap();
    running.wait_for("sent");
    std::thread::sleep(std::time::Duration::from_millis(200));
    let count = std::io::copy(&mut link, &mut std::io::sink()).unwrap();
    running.finish().prints(&format!("ready\n{count} sent\n"));
}

on_both_backends!(a_socket_grant_opens_that_socket_alone);
fn a_socket_grant_opens_that_socket_alone(world: &World) {
    let paths = [
        format!("{}/a.sock", world.outside),
        format!("{}/b.sock", world.outside),
        world.path("c.sock"),
    ];
    let _servers = paths
        .each_ref()
        .map(|path| UnixListener::bind(path).unwrap());
    let connect = |path| format!("socket.socket(socket.AF_UNIX).connect('{path}')");
    for granted in &paths {
        let options = words(&format!(
            "--json --read {} --socket {granted}",
            world.outside
        ));
        for path in &paths {
            let result = python(world, &options, &connect(path)).json();
            assert_eq!(result["exit_code"] == 0, path == granted, "{result}");
            assert_eq!(
                result["guarantees"]["network"]["exceptions"][0]["subject"],
                *granted
            );
        }
    }
    // Without namespaces its name shows, and only opening it fails.
    if world.has_namespaces() {
        let line = format!("ls {}", paths[0]);
        recovers(world, &[], &line, &format!("--socket {}", paths[0]));
    }
    world.host(&format!("ln -s {} link", paths[0]));
    for bad in ["link", "absent", "."] {
        world
            .sh(&["--json", "--socket", bad], "true")
            .refusal("E_INVALID_ARGS");
    }
}
