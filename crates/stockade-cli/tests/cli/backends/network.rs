//! `linux_landlock` and the host's sockets.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use super::{all, attempts, kernels};
use crate::support::{World, result};

const PRELUDE: &str = "import os\nfrom socket import *";

for_each_user!(no_server_of_the_hosts_can_be_reached);
fn no_server_of_the_hosts_can_be_reached(world: &World) {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let [stream, datagrams] = ["stream", "datagrams"].map(|name| world.in_outside(name));
    let name = SocketAddr::from_abstract_name(&world.root).unwrap();
    let _servers = (
        UnixListener::bind(&stream).unwrap(),
        UnixDatagram::bind(&datagrams).unwrap(),
        UnixListener::bind_addr(&name).unwrap(),
    );
    let prelude = format!(
        "{PRELUDE}\ntcp = ('127.0.0.1', {})
stream, datagrams, name = '{stream}', '{datagrams}', '\\0{}'",
        tcp.local_addr().unwrap().port(),
        world.root,
    );
    let tries = [
        "socket().connect(tcp)",
        "socket().sendto(b'x', MSG_FASTOPEN, tcp)",
        "socket(AF_NETLINK, SOCK_RAW, 4)",
        "socket(AF_UNIX).connect(stream)",
        "os.symlink(stream, 'link'); socket(AF_UNIX).connect('link')",
        "socket(AF_UNIX).connect('/proc/self/fd/%d' % os.open(stream, os.O_PATH))",
        "socket(AF_UNIX).connect(name)",
        "socket(AF_UNIX, SOCK_DGRAM).sendto(b'x', datagrams)",
        "socket(AF_UNIX, SOCK_RAW).sendto(b'x', datagrams)",
        "socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', datagrams)",
        "socketpair(AF_UNIX, SOCK_DGRAM)[0].bind(name + '3')",
        "s = socket(AF_UNIX); s.bind(name + '2'); s.listen()",
    ];
    let source = attempts(&prelude, &tries);
    for kernel in kernels(world) {
        let options = ["--read", &world.outside, "--waive", "all"];
        kernel.python3(&options, &source).prints("");
        // A waiver alone opens nothing.
        let options = ["--waive", "network", "--net", "example.invalid"];
        kernel.python3(&options, &source).prints("");
        let granted = kernel.python3(&["--socket", &stream], &source);
        granted.prints(&all(&tries[3..6]));
    }
    world.host_python3(&source).prints(&all(&tries));
}

for_each_user!(a_socket_under_write_is_out_of_reach_or_an_exception);
fn a_socket_under_write_is_out_of_reach_or_an_exception(world: &World) {
    let path = world.in_outside("socket");
    let _server = UnixListener::bind(&path).unwrap();
    let line = format!(r#"python3 -c "import socket; socket.socket(1).connect('{path}')""#);
    for kernel in kernels(world) {
        let result = kernel.result(&["--write", &world.outside], &line);
        let is_excepted = result::excepts(&result, "network", &path);
        assert_eq!(result["exit_code"] == 0, is_excepted, "{result:#}");
    }
}

for_each_user!(the_commands_own_unix_sockets_work);
fn the_commands_own_unix_sockets_work(world: &World) {
    // The second client waits for room, while the server needs init for something else.
    let source = format!(
        "{PRELUDE}; import threading, time
server = socket(AF_UNIX); server.bind('own'); server.listen(0)
def client():
    with socket(AF_UNIX) as it: it.connect('own'); it.send(b'hi')
for _ in range(2): threading.Thread(target=client).start()
time.sleep(0.1); os.chmod('own', 0o700)
print(*(server.accept()[0].recv(2).decode() for _ in range(2)))"
    );
    for kernel in kernels(world) {
        kernel.python3(&[], &source).prints("hi hi\n");
    }
}
