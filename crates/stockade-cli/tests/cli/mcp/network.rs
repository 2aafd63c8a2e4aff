//! The network grant, which all of a server's commands share.

use std::io::Read;
use std::net::TcpStream;

use serde_json::json;

use super::client::{Client, shell};
use crate::network::server::Server;
use crate::support::{World, free_port};

for_each_user!(each_call_reports_its_own_destinations_and_denials);
fn each_call_reports_its_own_destinations_and_denials(world: &World) {
    let granted = format!("good.test:{}", Server::files(&world.outside).port);
    let mut client = Client::start(
        world,
        &["--net", &granted, "--resolve", "good.test=127.0.0.1"],
    );
    let reached = client
        .sh(&format!("curl -fsS --noproxy '*' {granted}"))
        .prints("hello\n");
    assert_eq!(reached["destinations"], json!([granted]));
    let refused = client
        .sh("curl -fsS other.test:81")
        .says("--net other.test:81");
    assert_eq!(refused["destinations"], json!([]));
    assert_eq!(client.sh("false")["denials"], json!([]));
}

for_each_user!(a_published_port_leads_to_a_background_job);
fn a_published_port_leads_to_a_background_job(world: &World) {
    let port = free_port().to_string();
    let mut client = Client::hasty(world, &["--publish", &port]);
    let code = format!(
        "import socket; server = socket.create_server(('', {port})); print('ready', flush=True)\n\
         while True: server.accept()[0].send(b'hi')"
    );
    client.background(shell(&format!("python3 -c \"{code}\"")), "ready");
    let mut answer = String::new();
    TcpStream::connect(format!("127.0.0.1:{port}"))
        .unwrap()
        .read_to_string(&mut answer)
        .unwrap();
    assert_eq!(answer, "hi");
}
