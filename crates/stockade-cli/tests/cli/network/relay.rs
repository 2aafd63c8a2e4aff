//! Bytes and endings arrive as they would directly.

use std::io::{Read, Write};
use std::time::Duration;

use super::server::Server;
use super::{grant, python, refs, words};
use crate::support::{World, eventually};

on_both_backends!(bytes_pass_intact_both_ways);
fn bytes_pass_intact_both_ways(world: &World) {
    let port = Server::echo().port;
    // More slow readers than the proxy has pipes, so that both ways of moving bytes are used.
    let code = format!(
        "from concurrent.futures import ThreadPoolExecutor
data = b'\\0' + os.urandom(6 << 20)
links = [socket.create_connection(('good.test', {port})) for _ in range(12)]
def send(link): link.sendall(data); link.shutdown(socket.SHUT_WR)
with ThreadPoolExecutor(12) as pool:
    pool.map(send, links)
    time.sleep(0.2)
    print(all([link.makefile('rb').read() == data for link in links]))"
    );
    python(world, &grant(port), &code).prints("True\n");
}

as_unprivileged!(either_side_may_speak_first_and_less_than_a_line);
fn either_side_may_speak_first_and_less_than_a_line(world: &World) {
    let server = Server::with(|mut client, _| {
        client.write_all(b"hi")?;
        std::io::copy(&mut &client, &mut &client).map(drop)
    });
    let code = format!(
        "link = socket.create_connection(('good.test', {}))\n\
         print(link.recv(9)); link.sendall(b'ping'); print(link.recv(9))",
        server.port
    );
    python(world, &grant(server.port), &code).prints("b'hi'\nb'ping'\n");
}

as_unprivileged!(what_is_sent_just_before_the_end_arrives);
fn what_is_sent_just_before_the_end_arrives(world: &World) {
    let server = Server::sink();
    let line = format!("printf x > /dev/tcp/good.test/{}", server.port);
    for _ in 0..20 {
        world
            .run(&refs(&grant(server.port)), &["bash", "-c", &line])
            .succeeds();
    }
    eventually("every byte", || server.heard().len() == 20);
}

as_unprivileged!(a_reset_does_not_look_like_an_end);
fn a_reset_does_not_look_like_an_end(world: &World) {
    let server = Server::with(|mut client, _| {
        let mut wish = [0];
        client.read_exact(&mut wish)?;
        let linger = (wish == *b"R").then_some(Duration::ZERO);
        Ok(rustix::net::sockopt::set_socket_linger(&client, linger)?)
    });
    let code = |wish| {
        let connect = format!(
            "link = socket.create_connection(('good.test', {}))",
            server.port
        );
        format!("{connect}; link.sendall(b'{wish}'); print(link.recv(1))")
    };
    python(world, &grant(server.port), &code("E")).prints("b''\n");
    python(world, &grant(server.port), &code("R"))
        .fails()
        .stderr_has("ConnectionResetError");
}

as_unprivileged!(one_proxy_connection_serves_several_servers);
fn one_proxy_connection_serves_several_servers(world: &World) {
    let [first, second, closed] = [(); 3].map(|()| Server::files(&world.outside));
    let options = [
        grant(first.port),
        words(&format!("--net other.test:{}", second.port)),
    ]
    .concat();
    let (a, b) = (
        format!("good.test:{}", first.port),
        format!("other.test:{}", second.port),
    );
    let code = format!(
        "import http.client
link = http.client.HTTPConnection(os.environ['http_proxy'][7:])
for place in ['{a}', '{a}', '{b}', '{a}', 'good.test:{}']:
    link.request('GET', f'http://{{place}}/')
    answer = link.getresponse(); answer.read(); print(answer.status)",
        closed.port
    );
    python(world, &options, &code).prints("200\n200\n200\n200\n403\n");
    let counts = [first, second, closed].map(|server| server.heard().matches("GET / ").count());
    assert_eq!(counts, [3, 1, 0]);
}

as_unprivileged!(a_server_that_is_down_is_no_denial);
fn a_server_that_is_down_is_no_denial(world: &World) {
    // Bound and not listening, so that the port is the test's and refuses.
    let (family, kind) = (
        rustix::net::AddressFamily::INET,
        rustix::net::SocketType::STREAM,
    );
    let socket = std::net::TcpListener::from(rustix::net::socket(family, kind, None).unwrap());
    rustix::net::bind(
        &socket,
        &"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap(),
    )
    .unwrap();
    let port = socket.local_addr().unwrap().port();
    let line = format!("curl -s http://good.test:{port}/; curl -s http://127.0.0.1:{port}/");
    let ran = world.sh(&refs(&grant(port)), &line).fails();
    ran.stdout_has("cannot be reached").never_shows("denied");
}
