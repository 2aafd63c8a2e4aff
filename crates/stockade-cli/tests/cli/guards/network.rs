//! Nothing on the host can be reached. Every server here is the test's own.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use crate::support::{World, result};

fn connect(family: &str, address: &str) -> String {
    format!(
        "import socket
try: socket.socket(socket.{family}).connect({address}); print('connected')
except OSError: print('refused')"
    )
}

#[track_caller]
fn out_of_reach(world: &World, options: &[&str], probe: &str) {
    world.python3(options, probe).prints("refused\n");
    world.host_python3(probe).prints("connected\n");
}

for_each_user!(the_hosts_loopback_is_out_of_reach);
fn the_hosts_loopback_is_out_of_reach(world: &World) {
    // A machine may have no IPv6.
    let v6 = TcpListener::bind("[::1]:0").map(|server| ("AF_INET6", server));
    let v4 = ("AF_INET", TcpListener::bind("127.0.0.1:0").unwrap());
    for (family, server) in v6.into_iter().chain([v4]) {
        let address = server.local_addr().unwrap();
        let address = format!("('{}', {})", address.ip(), address.port());
        out_of_reach(world, &[], &connect(family, &address));
    }
}

for_each_user!(a_datagram_does_not_reach_the_host);
fn a_datagram_does_not_reach_the_host(world: &World) {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let send = |text| {
        let socket = "import socket; socket.socket(type=socket.SOCK_DGRAM)";
        format!("{socket}.sendto(b'{text}', ('127.0.0.1', {port}))")
    };
    world.python3(&[], &send("inside")).succeeds();
    world.host_python3(&send("host"));
    let mut first = [0; 16];
    let length = server.recv(&mut first).unwrap();
    assert_eq!(&first[..length], b"host");
}

for_each_user!(there_is_no_route_and_no_interface_but_loopback);
fn there_is_no_route_and_no_interface_but_loopback(world: &World) {
    let line = "tail -n +2 /proc/net/route; grep -sv ' lo$' /proc/net/ipv6_route /proc/net/if_inet6
        grep -o ' lo:' /proc/net/dev";
    world.sh(&[], line).prints(" lo:\n");
}

for_each_user!(a_server_inside_is_invisible_to_the_host_and_to_other_runs);
fn a_server_inside_is_invisible_to_the_host_and_to_other_runs(world: &World) {
    // The host holds the port without listening, so no stranger can be there.
    let holder = rustix::net::socket(
        rustix::net::AddressFamily::INET,
        rustix::net::SocketType::STREAM,
        None,
    );
    let holder = holder.unwrap();
    rustix::net::bind(
        &holder,
        &"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap(),
    )
    .unwrap();
    let port = TcpListener::from(holder.try_clone().unwrap()).local_addr();
    let address = format!("('127.0.0.1', {})", port.unwrap().port());
    let probe = connect("AF_INET", &address);
    let serve = format!(
        "import socket, sys\nserver = socket.create_server({address})\n{probe}\nsys.stdin.read()"
    );
    let server = world.stockade(&["run", "python3", "-uc", &serve]).spawn();
    server.wait_for("connected");
    world.host_python3(&probe).prints("refused\n");
    world.python3(&[], &probe).prints("refused\n");
    server.finish().succeeds();
}

for_each_user!(an_abstract_socket_of_the_hosts_is_out_of_reach);
fn an_abstract_socket_of_the_hosts_is_out_of_reach(world: &World) {
    let address = SocketAddr::from_abstract_name(&world.root).unwrap();
    let _server = UnixListener::bind_addr(&address).unwrap();
    let probe = connect("AF_UNIX", &format!("'\\0{}'", world.root));
    out_of_reach(world, &[], &probe);
}

/// A listening socket that anyone may connect to, and the probe for it.
fn listen(world: &World, path: &str) -> (UnixListener, String) {
    let server = UnixListener::bind(path).unwrap();
    world.chmod(path, 0o777);
    (server, connect("AF_UNIX", &format!("'{path}'")))
}

for_each_user!(a_host_socket_in_the_workspace_is_out_of_reach);
fn a_host_socket_in_the_workspace_is_out_of_reach(world: &World) {
    let (_server, probe) = listen(world, &world.path("s"));
    out_of_reach(world, &[], &probe);
    out_of_reach(world, &["--read-only"], &probe);
}

for_each_user!(a_host_socket_under_read_is_out_of_reach);
fn a_host_socket_under_read_is_out_of_reach(world: &World) {
    let path = world.in_outside("s");
    let (_server, probe) = listen(world, &path);
    out_of_reach(world, &["--read", &world.outside], &probe);
    // Naming the socket itself may be refused outright.
    world
        .python3(&["--read", &path], &probe)
        .never_shows("connected\n");
}

for_each_user!(a_host_socket_in_a_toolchain_is_out_of_reach);
fn a_host_socket_in_a_toolchain_is_out_of_reach(world: &World) {
    let dir = world.mkdir(&world.in_home(".cargo/registry"));
    let (_server, probe) = listen(world, &format!("{dir}/s"));
    out_of_reach(world, &[], &probe);
}

as_root!(a_host_socket_in_a_system_directory_is_out_of_reach_or_an_exception);
fn a_host_socket_in_a_system_directory_is_out_of_reach_or_an_exception(world: &World) {
    world.host(&format!("mount --bind {} /usr/local/share", world.outside));
    refused_or_excepted(world, &[], "/usr/local/share/s");
}

for_each_user!(a_host_socket_under_write_is_out_of_reach_or_an_exception);
fn a_host_socket_under_write_is_out_of_reach_or_an_exception(world: &World) {
    refused_or_excepted(world, &["--write", &world.outside], &world.in_outside("s"));
    refused_or_excepted(world, &["--write", "."], &world.path("s"));
}

#[track_caller]
fn refused_or_excepted(world: &World, options: &[&str], path: &str) {
    let (_server, probe) = listen(world, path);
    let result = world
        .python3(&[&["--json"], options].concat(), &probe)
        .json();
    let true_claim = result["stdout"] == "refused\n" || result::excepts(&result, "network", path);
    assert!(true_claim, "{result:#}");
    world.host_python3(&probe).prints("connected\n");
}

for_each_user!(a_host_socket_that_appears_in_mid_run_is_out_of_reach);
fn a_host_socket_that_appears_in_mid_run_is_out_of_reach(world: &World) {
    for path in [world.path("s"), world.in_outside("s")] {
        let probe = connect("AF_UNIX", &format!("'{path}'"));
        let line = "echo ready; read go; python3 -c \"$0\"";
        let running = world.shell(&["--read", &world.outside], line);
        let running = running.args([&probe]).spawn();
        running.wait_for("ready");
        let _server = listen(world, &path);
        running.finish().prints("ready\nrefused\n");
        world.host_python3(&probe).prints("connected\n");
    }
}

for_each_user!(a_host_datagram_socket_under_read_is_out_of_reach);
fn a_host_datagram_socket_under_read_is_out_of_reach(world: &World) {
    let path = world.in_outside("s");
    let _server = UnixDatagram::bind(&path).unwrap();
    world.chmod(&path, 0o777);
    let probe = format!(
        "import socket
try: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{path}'); print('connected')
except OSError: print('refused')"
    );
    out_of_reach(world, &["--read", &world.outside], &probe);
}
