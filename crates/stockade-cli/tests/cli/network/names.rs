//! What a name opens, and what it does not.

use std::net::UdpSocket;
use std::sync::mpsc;

use serde_json::json;

use super::server::Server;
use super::{grant, python, recovers, refs, words};
use crate::denials::recovery_args;
use crate::support::{World, binary, eventually};

fn ping(host: &str, port: u16) -> String {
    format!("bash -c 'exec 3<>/dev/tcp/{host}/{port} && echo hi >&3 && read -u 3'")
}

on_both_backends!(a_wildcard_opens_subdomains_and_a_denial_wins);
fn a_wildcard_opens_subdomains_and_a_denial_wins(world: &World) {
    let port = Server::echo().port;
    let mut options = words(&format!(
        "--net *.Bücher.test.:{port} --deny-net no.bücher.test"
    ));
    for name in ["", "a.b.", "no."] {
        options.extend(words(&format!("--resolve {name}bücher.test=127.0.0.1")));
    }
    let parent = "xn--bcher-kva.test";
    let reached = world.result(&refs(&options), &ping(&format!("A.b.{parent}."), port));
    assert_eq!(reached["exit_code"], 0, "{reached}");
    assert_eq!(
        reached["destinations"],
        json!([format!("a.b.{parent}:{port}")])
    );

    let denied = world.result(&refs(&options), &ping(&format!("no.{parent}"), port));
    assert_ne!(denied["exit_code"], 0);
    assert_eq!(denied["destinations"], json!([]));
    assert_eq!(
        denied["denials"][0]["recovery"],
        format!("drop the rule --deny-net no.{parent}")
    );
    recovers(
        world,
        &options,
        &ping(parent, port),
        &format!("--net {parent}:{port}"),
    );
}

on_both_backends!(a_grant_opens_one_port);
fn a_grant_opens_one_port(world: &World) {
    let (granted, other) = (Server::echo().port, Server::echo().port);
    recovers(
        world,
        &grant(granted),
        &ping("good.test", other),
        &format!("--net good.test:{other}"),
    );
    // A pin opens its address for the name alone.
    recovers(
        world,
        &grant(granted),
        &ping("127.0.0.1", granted),
        &format!("--net 127.0.0.1:{granted}"),
    );
}

on_both_backends!(a_name_does_not_open_the_loopback_behind_it);
fn a_name_does_not_open_the_loopback_behind_it(world: &World) {
    let port = Server::echo().port;
    let options = words(&format!("--net localhost:{port}"));
    recovers(
        world,
        &options,
        &ping("localhost", port),
        &format!("--net 127.0.0.1:{port}"),
    );
}

on_both_backends!(with_no_grant_a_lookup_fails_and_is_named);
fn with_no_grant_a_lookup_fails_and_is_named(world: &World) {
    let result = world.result(&[], "getent hosts absent.test");
    assert_eq!(result["exit_code"], 2);
    assert_eq!(recovery_args(&result), [["--net", "absent.test"]]);
    assert!(!result["env"].to_string().to_lowercase().contains("proxy"));
    let own = world.result(
        &[],
        "getent hosts localhost $(uname -n); getent hosts 127.9.9.9",
    );
    assert_eq!(own["denials"], json!([]));
}

as_root!(only_granted_names_are_looked_up_outside);
fn only_granted_names_are_looked_up_outside(world: &World) {
    let (port, [_, _, high, low]) = (Server::echo().port, std::process::id().to_be_bytes());
    let address = format!("127.54.{high}.{low}");
    let name_server = UdpSocket::bind((address.as_str(), 53)).unwrap();
    let (sender, queries) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = [0; 512];
        while let Ok((length, client)) = name_server.recv_from(&mut bytes) {
            let mut answer = bytes[..length].to_vec();
            let _ = sender.send(String::from_utf8_lossy(&answer).into_owned());
            answer[2..4].copy_from_slice(&[0x81, 0x80]);
            if answer.ends_with(&[0, 1, 0, 1]) {
                answer[7] = 1;
                answer.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, 127, 0, 0, 1]);
            }
            name_server.send_to(&answer, client).unwrap();
        }
    });
    world.write("resolv.conf", format!("nameserver {address}\n"));
    world.write("hosts", "127.0.0.1 localhost listed.test\n");
    world.host("mount --bind resolv.conf /etc/resolv.conf; mount --bind hosts /etc/hosts");

    let options = words(&format!(
        "--net granted.test:{port} --net listed.test:{port}"
    ));
    for options in [&options[..], &[]] {
        let by_proxy = format!("curl -fs http://secret.test:{port}/");
        world
            .sh(
                &refs(options),
                &format!("{} || {by_proxy}", ping("secret.test", port)),
            )
            .fails();
    }
    assert_eq!(queries.try_iter().count(), 0);
    for name in ["granted.test", "listed.test"] {
        recovers(
            world,
            &options,
            &ping(name, port),
            &format!("--net 127.0.0.1:{port}"),
        );
    }
    let asked: Vec<String> = queries.try_iter().collect();
    assert!(!asked.is_empty() && asked.iter().all(|query| query.contains("granted")));
}

as_root!(the_hosts_name_services_answer_and_are_never_loaded);
fn the_hosts_name_services_answer_and_are_never_loaded(world: &World) {
    let port = Server::files(&world.outside).port;
    world.write(&world.in_outside("page"), "hello");
    world.write("service.c", include_str!("service.c"));
    world.write("nsswitch.conf", "hosts: made_up\npasswd: made_up\n");
    world.host(
        "mkdir lib && gcc -shared -fPIC -o lib/libnss_made_up.so.2 service.c &&
        mount -t overlay -o ro,lowerdir=$PWD/lib:/usr/lib none /usr/lib &&
        mount --bind nsswitch.conf /etc/nsswitch.conf",
    );
    let options = format!("--net split.test:{port} --net 127.0.0.1:{port}");
    let fetch = format!("curl -fsS http://split.test:{port}/page");
    world.sh(&refs(&words(&options)), &fetch).prints("hello");

    // The module is found, and ends any program of this name that loads it.
    let control =
        world.host("cp /usr/bin/getent stockade; ./stockade ahosts split.test || echo $?");
    control.prints("99\n");
    // A dynamic build has the machine's own C library, and so may load them.
    if world
        .host(&format!("ldd {} || true", binary()))
        .stdout
        .contains("libc.so")
    {
        return;
    }
    let homeless = world.host(&format!("env -u HOME {} explain; echo $?", binary()));
    assert!(!homeless.stdout.ends_with("99\n"), "{}", homeless.stdout);
}

on_both_backends!(a_granted_address_exists_inside);
fn a_granted_address_exists_inside(world: &World) {
    // Binding shows that a connection would stay inside, and sends nothing.
    for (family, address) in [("AF_INET", "192.0.2.7"), ("AF_INET6", "2001:db8::7")] {
        let code = format!("socket.socket(socket.{family}).bind(('{address}', 0))");
        python(world, &[], &code).fails();
        python(world, &words(&format!("--net {address}")), &code).succeeds();
    }
}

/// Sets `link` to a connection to `good.test`, made directly or through the proxy.
fn connections(port: u16) -> [String; 2] {
    let direct = format!("link = socket.create_connection(('good.test', {port}))\n");
    let tunnel = format!(
        "link = socket.create_connection(tuple(os.environ['https_proxy'][7:].split(':')))\n\
         link.sendall(b'CONNECT good.test:{port} HTTP/1.1\\r\\n\\r\\n')\n\
         assert b' 200 ' in link.recv(99)\n"
    );
    [direct, tunnel]
}

on_both_backends!(a_tls_server_name_must_be_the_granted_one);
fn a_tls_server_name_must_be_the_granted_one(world: &World) {
    for way in 0..2 {
        let server = Server::sink();
        let greet = |name: &str| {
            let code = format!(
                "{}out = ssl.MemoryBIO()\n\
                 tls = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), out, False, '{name}')\n\
                 try: tls.do_handshake()\n\
                 except ssl.SSLWantReadError: pass\n\
                 for size in (1, 1, 9, 9999): link.sendall(out.read(size)); time.sleep(0.02)",
                connections(server.port)[way]
            );
            python(world, &grant(server.port), &code).succeeds()
        };
        greet("other.test").stderr_has("other.test by way of good.test");
        greet("GOOD.test").never_shows("denied");
        eventually("the greeting", || server.heard().contains("GOOD.test"));
        assert!(!server.heard().contains("other.test"));
    }
}

on_both_backends!(every_http_host_must_be_the_granted_one);
fn every_http_host_must_be_the_granted_one(world: &World) {
    for way in 0..2 {
        let server = Server::sink();
        let code = format!(
            r"{}link.sendall(b'PO'); time.sleep(0.05)
link.sendall(b'ST /1 HTTP/1.1\r\nHost: good.test\r\nContent-Length: 4\r\n\r\n\0\0\0\0'
    b'POST /2 HTTP/1.1\r\nHost: good.test\r\nTransfer-Encoding: chunked\r\n\r\n'
    b'2\r\n\0\0\r\n0\r\nSum: 0\r\n\r\n')
time.sleep(0.05)
link.sendall(b'GET /3 HTTP/1.1\r\nHost: other.test\r\n\r\n')
link.recv(1)",
            connections(server.port)[way]
        );
        let ran = python(world, &grant(server.port), &code).fails();
        ran.stderr_has("other.test by way of good.test");
        eventually("the requests", || server.heard().contains("Sum: 0\r\n\r\n"));
        let heard = server.heard();
        assert!(
            heard.starts_with("POST /1") && heard.ends_with("Sum: 0\r\n\r\n"),
            "{heard}"
        );
    }
    let server = Server::files(&world.outside);
    let get = |host| {
        format!(
            "curl -fsS -H 'Host: {host}' http://good.test:{}/",
            server.port
        )
    };
    world
        .sh(&refs(&grant(server.port)), &get("other.test"))
        .fails();
    assert_eq!(server.heard(), "");
    world
        .sh(&refs(&grant(server.port)), &get("good.test"))
        .prints("hello\n");
}

as_unprivileged!(a_bad_rule_is_refused_and_a_good_one_explained);
fn a_bad_rule_is_refused_and_a_good_one_explained(world: &World) {
    for bad in [
        "--net https://a.test/",
        "--deny-net *",
        "--resolve a.test",
        "--host-port 0",
    ] {
        world
            .sh(&refs(&words(&format!("--json {bad}"))), "true")
            .refusal("E_INVALID_ARGS");
    }
    let explained = world
        .stockade(&["explain", "--json", "--net", "A.test."])
        .run()
        .json();
    assert_eq!(
        explained["network"],
        json!([{"access": "allowed", "subject": "a.test"}])
    );
}

as_root!(lookups_work_where_resolv_conf_is_a_link_or_missing);
fn lookups_work_where_resolv_conf_is_a_link_or_missing(world: &World) {
    let port = Server::echo().port;
    let real = world.write(
        &format!("{}/stub.conf", world.outside),
        "nameserver 127.0.0.54\n",
    );
    world.host("mkdir ../etc; echo 'hosts: dns' > ../etc/nsswitch.conf; mount --bind ../etc /etc");
    for target in [&real, "/run/absent/resolv.conf", "absent.conf"] {
        world.host(&format!("ln -sfn {target} ../etc/resolv.conf"));
        world
            .sh(&refs(&grant(port)), &ping("good.test", port))
            .succeeds();
    }
}
