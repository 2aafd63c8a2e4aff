//! The loopback that `linux_landlock` has without a namespace.

use std::net::UdpSocket;

use super::{Kernel, kernels};
use crate::support::{Running, World, installed, result};

const PRELUDE: &str = "import os, sys, threading, time\nfrom socket import *";

fn python(kernel: &Kernel, options: &[&str], source: &str) -> Running {
    kernel
        .command(
            options,
            &["python3", "-uc", &format!("{PRELUDE}\n{source}")],
        )
        .spawn()
}

const SHARED: &str = "def shared(address):
    it = socket(); it.setsockopt(SOL_SOCKET, SO_REUSEPORT, 1); it.bind(address); it.listen(4000); return it";

/// A server of the host's at every address of its loopback.
struct Everywhere(Running, String);

impl Everywhere {
    fn new(world: &World) -> Everywhere {
        let source = format!(
            "{PRELUDE}\nit = socket(); it.setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b'lo'); it.setsockopt(SOL_SOCKET, SO_REUSEPORT, 1)
it.bind(('', 0)); it.listen(4000); print(it.getsockname()[1]); sys.stdin.read(); it.setblocking(False)
try: it.accept(); print('reached')
except BlockingIOError: pass"
        );
        let running = world.program("python3").args(["-uc", &source]).spawn();
        let port = running.wait_for("\n").trim().into();
        Everywhere(running, port)
    }

    fn was_reached(self) -> bool {
        self.0.finish().succeeds().stdout.contains("reached")
    }
}

for_each_user!(two_runs_and_the_host_have_one_port_and_none_reaches_another);
fn two_runs_and_the_host_have_one_port_and_none_reaches_another(world: &World) {
    let host = Everywhere::new(world);
    for (kernel, port) in kernels(world).iter().zip([&*host.1, "28431"]) {
        let serve = |word: &str| {
            let source = format!(
                "server = create_server(('127.0.0.1', {port})); client = create_connection(('localhost', {port}))
served, peer = server.accept(); served.send(b'{word}')
print(server.getsockname(), client.getpeername(), peer[0], client.recv(9), 'real', served.getsockname(), 'end')
input()"
            );
            let running = python(kernel, &[], &source);
            running.wait_for(&format!(
                "('127.0.0.1', {port}) ('127.0.0.1', {port}) 127.0.0.1 b'{word}'"
            ));
            running
        };
        let runs = [serve("one"), serve("two")];
        let real = |run: &Running| {
            run.wait_for("end")
                .split_once("real")
                .unwrap()
                .1
                .replace("end", ",")
        };
        let all = format!(
            "[{} {} ('127.0.0.1', {port})]",
            real(&runs[0]),
            real(&runs[1])
        );
        let source = format!("print({{socket().connect_ex(it) for it in {all}}})");
        python(kernel, &[], &source).finish().prints("{111}\n");
        for mut run in runs {
            run.send("\n");
            run.finish().succeeds();
        }
    }
    assert!(!host.was_reached());
}

for_each_user!(sockets_behave_as_programs_expect);
fn sockets_behave_as_programs_expect(world: &World) {
    let source = "import errno, select
def fails(call, *args):
    try: call(*args)
    except OSError as error: return errno.errorcode[error.errno]
finder = socket(); finder.bind(('', 0)); port = finder.getsockname()[1]; finder.close()
server = socket(); server.bind(('', port)); server.listen(0); server.listen(5)
print(fails(socket().bind, ('127.0.0.1', port)), fails(socket().bind, ('192.0.2.77', 0)))
quick = socket(); quick.setblocking(False); quick.connect_ex(('127.0.0.2', port)); select.select([], [quick], [])
print(quick.getsockopt(SOL_SOCKET, SO_ERROR), fails(quick.connect, ('127.0.0.1', port)) in ('EISCONN', None))
served = server.accept()[0]; quick.close(); print(served.recv(1))
server.close(); served.close(); print(fails(socket().connect, ('127.0.0.1', port)))
for _ in range(1500): socket().close()
if has_dualstack_ipv6():
    both = create_server(('', 0), family=AF_INET6, dualstack_ipv6=True); port = both.getsockname()[1]
    for host in ('127.0.0.1', '::1'): create_connection((host, port))
    only = create_server(('::1', 0), family=AF_INET6); port = only.getsockname()[1]
    twin = create_server(('127.0.0.1', port)); create_connection(('::1', port))
    assert only.accept()[1][0] == '::1'";
    for kernel in kernels(world) {
        let expected = "EADDRINUSE EADDRNOTAVAIL\n0 True\nb''\nECONNREFUSED\n";
        python(&kernel, &[], source).finish().prints(expected);
    }
}

for_each_user!(a_racing_thread_cannot_redirect_a_connection);
fn a_racing_thread_cannot_redirect_a_connection(world: &World) {
    world.write("race.c", include_str!("race.c"));
    world.host("gcc -pthread -o race race.c");
    let [granted, other, control] = [(); 3].map(|()| Everywhere::new(world));
    for kernel in kernels(world) {
        let race = kernel.command(
            &["--host-port", &granted.1],
            &["./race", &granted.1, &other.1],
        );
        race.run().prints("reached, refused\n");
    }
    world.host(&format!("./race {} {}", granted.1, control.1));
    assert_eq!([other, control].map(Everywhere::was_reached), [false, true]);
}

for_each_user!(a_server_that_closes_leaves_no_way_to_the_hosts_on_its_port);
fn a_server_that_closes_leaves_no_way_to_the_hosts_on_its_port(world: &World) {
    let host = Everywhere::new(world);
    let race = format!(
        "{SHARED}
address = ('127.0.0.1', {})
def flicker():
    while True: shared(address).close()
threading.Thread(target=flicker, daemon=True).start()
for _ in range(1000):
    with socket() as client: client.setblocking(False); client.connect_ex(address)",
        host.1
    );
    for kernel in kernels(world) {
        python(&kernel, &[], &race).finish().succeeds();
    }
    assert!(!host.was_reached());
}

for_each_user!(a_server_that_is_shut_down_refuses_and_keeps_its_port_from_other_runs);
fn a_server_that_is_shut_down_refuses_and_keeps_its_port_from_other_runs(world: &World) {
    let source = "for host in ['127.0.0.1'] + ['::1'] * has_dualstack_ipv6():
    family = AF_INET6 if ':' in host else AF_INET
    server = socket(family); server.bind((host, 0)); server.listen(); address = server.getsockname()
    client = create_connection(address[:2]); served = server.accept()[0]; real = served.getsockname()[:2]
    served.setsockopt(SOL_SOCKET, SO_LINGER, bytes([1] + [0] * 7)); served.close(); client.close()
    server.shutdown(SHUT_RD); assert socket(family).connect_ex(address) == 111
print(real, 'end'); input()";
    for kernel in kernels(world) {
        let mut run = python(&kernel, &[], source);
        let real = run.wait_for("end").replace("end", "");
        let take = format!(
            "{PRELUDE}\nit = {real}\nsocket(AF_INET6 if ':' in it[0] else AF_INET).bind(it)"
        );
        let taken = world.program("python3").args(["-c", &take]).run();
        assert!(taken.stderr.contains("in use"), "{taken}");
        run.send("\n");
        run.finish().succeeds();
    }
}

for_each_user!(a_server_has_the_runs_own_address_before_it_listens);
fn a_server_has_the_runs_own_address_before_it_listens(world: &World) {
    // With this option, a socket that is bound to port 0 has no port and can be bound again.
    let source = "it = socket(); it.setsockopt(IPPROTO_IP, 24, 1); it.bind(('', 0)); print(it.getsockname()[1] > 0)";
    for kernel in kernels(world) {
        python(&kernel, &[], source).finish().prints("True\n");
    }
    (world.host_python3(&format!("{PRELUDE}\n{source}"))).prints("False\n");
}

for_each_user!(a_connection_that_waits_for_room_says_so);
fn a_connection_that_waits_for_room_says_so(world: &World) {
    let source =
        "server = create_server(('127.0.0.1', 0), backlog=0); address = server.getsockname()
first = create_connection(address); second = socket(); second.setblocking(False)
print(second.connect_ex(address), second.connect_ex(address))";
    for kernel in kernels(world) {
        python(&kernel, &[], source).finish().prints("115 114\n");
    }
    (world.host_python3(&format!("{PRELUDE}\n{source}"))).prints("115 114\n");
}

for_each_user!(a_program_that_is_linked_with_musl_looks_names_up);
fn a_program_that_is_linked_with_musl_looks_names_up(world: &World) {
    if !installed(&["musl-gcc"]) {
        return;
    }
    let source = "#include <netdb.h>
int main(void) { struct addrinfo *found; return getaddrinfo(\"a.registry.test\", 0, 0, &found) != 0; }";
    world.write("look.c", source);
    world.host("musl-gcc -static -o look look.c");
    for kernel in kernels(world) {
        let look = |options| kernel.result(options, "./look")["exit_code"].clone();
        assert_eq!([look(&["--net", "*.registry.test"]), look(&[])], [0, 1]);
    }
}

for_each_user!(a_datagram_reaches_nobody_and_a_program_that_needs_one_is_told);
fn a_datagram_reaches_nobody_and_a_program_that_needs_one_is_told(world: &World) {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let to = format!("('127.0.0.1', {})", server.local_addr().unwrap().port());
    let send = format!(
        "{PRELUDE}\nit = socket(AF_INET, SOCK_DGRAM); it.sendto(b'x', {to}); it.sendmsg([b'x'], [], 0, {to})
it.connect({to}); it.send(b'x')"
    );
    world.write(
        "send.py",
        format!("{send}\nsocket(AF_INET, SOCK_DGRAM).bind(('', 5353))"),
    );
    for kernel in kernels(world) {
        let denied = kernel.result(&[], "python3 send.py");
        assert!(
            result::denial(&denied, "unsupported")["subject"]
                .to_string()
                .contains("UDP")
        );
        assert!(server.recv(&mut [0]).is_err());
    }
    world.host_python3(&send);
    assert!(server.recv(&mut [0]).is_ok());
}

for_each_user!(system_v_memory_is_the_runs_own_and_goes_with_it);
fn system_v_memory_is_the_runs_own_and_goes_with_it(world: &World) {
    let prelude = "import ctypes; c = ctypes.CDLL(None); c.shmat.restype = ctypes.c_long";
    let key = std::process::id();
    let make = format!(
        "{prelude}; id = c.shmget({key}, 99, 0o1600); print(id); input(); c.shmctl(id, 0, 0)"
    );
    let mut host = world.program("python3").args(["-uc", &make]).spawn();
    let source = format!(
        "{prelude}
print(c.shmget({key}, 0, 0), c.shmat({0}, 0, 0), c.shmctl({0}, 0, 0))
own = c.shmget({key}, 77773, 0o3600); ctypes.memmove(c.shmat(own, 0, 0), b'shared', 6)
if os.fork() == 0: print(ctypes.string_at(c.shmat(c.shmget({key}, 0, 0), 0, 0)), c.shmget({key}, 1, 0o3600))
else: os.wait(); status = (ctypes.c_long * 14)(); c.shmctl(own, 2, status); print(status[11])",
        host.wait_for("\n").trim()
    );
    for kernel in kernels(world) {
        python(&kernel, &[], &source)
            .finish()
            .prints("-1 -1 -1\nb'shared' -1\n1\n");
    }
    crate::support::eventually("it is freed", || {
        !world.read("/proc/sysvipc/shm").contains(" 77773 ")
    });
    host.send("\n");
    host.finish().succeeds();
}
