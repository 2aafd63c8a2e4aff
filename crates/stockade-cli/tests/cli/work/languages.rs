//! What language runtimes expect of the system: shared memory, threads, terminals and loopback.

use crate::support::{World, cgroups, installed};

on_both_backends!(python_multiprocessing_works_with_every_start_method);
fn python_multiprocessing_works_with_every_start_method(world: &World) {
    let source = "
import multiprocessing
from multiprocessing import shared_memory
if __name__ == '__main__':
    for method in 'fork', 'spawn', 'forkserver':
        context = multiprocessing.get_context(method)
        with context.Pool(2) as pool, context.Manager() as manager:
            print(list(manager.list(pool.map(abs, [-1, -2]))))
    block = shared_memory.SharedMemory(create=True, size=1 << 20)
    block.close()
    block.unlink()
";
    world.write("pools.py", source);
    let ran = world.run(&[], &["python3", "pools.py"]);
    ran.prints(&"[1, 2]\n".repeat(3));
}

on_both_backends!(python_threads_and_subprocesses_work_under_asyncio);
fn python_threads_and_subprocesses_work_under_asyncio(world: &World) {
    let source = "
import asyncio
async def main():
    child = await asyncio.create_subprocess_exec('true')
    print(await asyncio.to_thread(abs, -42), await child.wait())
asyncio.run(main())
";
    world.python3(&[], source).prints("42 0\n");
}

on_both_backends!(a_command_can_open_terminals_of_its_own);
fn a_command_can_open_terminals_of_its_own(world: &World) {
    let source = "
import os
keyboard, device = os.openpty()
by_name = os.open(os.ttyname(device), os.O_RDWR | os.O_NOCTTY)
os.write(keyboard, b'typed\\n')
print(os.read(by_name, 99))
";
    let source = &match world.has_namespaces() {
        true => source.into(),
        false => source.replace(
            "os.open(os.ttyname(device), os.O_RDWR | os.O_NOCTTY)",
            "device",
        ),
    };
    world.python3(&[], source).prints("b'typed\\n'\n");
}

on_both_backends!(sqlite_and_file_locks_work_in_the_workspace);
fn sqlite_and_file_locks_work_in_the_workspace(world: &World) {
    let open = "import sqlite3; db = sqlite3.connect('db', isolation_level=None); ";
    let create = "db.execute('pragma journal_mode=wal'); db.execute('create table t(n)')";
    world.host_python3(&format!("{open}{create}"));
    let add = "db.execute('insert into t values(1)'); print(*db.execute('select * from t'))";
    for _ in 0..2 {
        world.python3(&[], &format!("{open}{add}")).prints("(1,)\n");
    }
    let contend = "flock db sh -c 'flock -n db true || echo held'";
    world.sh(&[], contend).prints("held\n");
}

const SPAWN_SYNC: [&str; 3] = [
    "node",
    "-p",
    "require('child_process').spawnSync('echo', ['-n', 'child']).stdout.toString()",
];

on_both_backends!(node_spawns_a_child);
fn node_spawns_a_child(world: &World) {
    if installed(&["node"]) {
        world.run(&[], &SPAWN_SYNC).prints("child\n");
    }
}

on_both_backends!(node_spawns_a_child_under_a_memory_ceiling);
fn node_spawns_a_child_under_a_memory_ceiling(world: &World) {
    let ceiling = ["--memory", "512M"];
    if installed(&["node"]) && cgroups::enforced_or_refused(world, &ceiling) {
        world.run(&ceiling, &SPAWN_SYNC).prints("child\n");
    }
}

on_both_backends!(a_server_and_its_client_meet_on_loopback);
fn a_server_and_its_client_meet_on_loopback(world: &World) {
    let source = "
import socket
for host in '127.0.0.1', 'localhost':
    server = socket.create_server((host, 0))
    socket.create_connection((host, server.getsockname()[1])).sendall(host.encode())
    print(server.accept()[0].recv(99).decode())
";
    world.python3(&[], source).prints("127.0.0.1\nlocalhost\n");
}

on_both_backends!(the_sandboxs_own_host_name_resolves);
fn the_sandboxs_own_host_name_resolves(world: &World) {
    // Java's `getLocalHost` and many test runners begin with this.
    let line = "getent -s files hosts $(uname -n) > /dev/null && echo resolves || true";
    if world.host(line).stdout == "resolves\n" {
        world.sh(&[], line).prints("resolves\n");
    }
    world.sh(&[], "getent -s files hosts localhost").succeeds();
}

on_both_backends!(a_server_and_its_client_meet_on_a_unix_socket);
fn a_server_and_its_client_meet_on_a_unix_socket(world: &World) {
    let source = "
import os, socket, sys
for address in 'here.sock', os.environ['TMPDIR'] + '/there.sock', *['\\0abstract'][:int(sys.argv[1])]:
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    server.bind(address)
    server.listen()
    client.connect(address)
    client.sendall(b'.')
    print(server.accept()[0].recv(1).decode(), end='')
";
    let (abstracts, expected) = if world.has_namespaces() {
        ("1", "...")
    } else {
        ("0", "..")
    };
    world
        .run(&[], &["python3", "-c", source, abstracts])
        .prints(expected);
}
