//! Real clients, with no configuration of their own.

use serde_json::json;

use super::server::Server;
use super::{grant, recovers, refs, words};
use crate::support::{World, installed};

/// Runs `line`, in which `PLACE` stands for `HOST:PORT`, against each way of granting a server.
#[track_caller]
fn works_only_where_granted(world: &World, line: &str) {
    let server = Server::files(&world.outside);
    let port = server.port;
    let at = |host: &str| line.replace("PLACE", &format!("{host}:{port}"));
    recovers(
        world,
        &grant(port),
        &at("other.test"),
        &format!("--net other.test:{port}"),
    );
    assert!(!server.heard().contains("good.test"));
    recovers(world, &[], &at("127.0.0.1"), &format!("--host-port {port}"));
}

on_both_backends!(curl);
fn curl(world: &World) {
    if installed(&["curl"]) {
        works_only_where_granted(world, "curl -fsS http://PLACE/ | grep hello");
        works_only_where_granted(world, "curl -fsS --proxytunnel http://PLACE/ | grep hello");
    }
}

on_both_backends!(git);
fn git(world: &World) {
    world.write("file", "hello");
    world.git_init();
    let served = format!("{}/served.git", world.outside);
    world.host(&format!(
        "git clone -q --bare . {served}; git -C {served} update-server-info"
    ));
    works_only_where_granted(
        world,
        "git clone -q http://PLACE/served.git copy && grep hello copy/file",
    );
}

as_unprivileged!(pip);
fn pip(world: &World) {
    let wheel = "greet-1-py3-none-any.whl";
    world.write_wheel(&world.in_outside(wheel));
    let install =
        "python3 -m pip install --retries 0 --disable-pip-version-check --no-index -t lib";
    works_only_where_granted(
        world,
        &format!("{install} http://PLACE/{wheel} && python3 lib/greet.py"),
    );
}

as_unprivileged!(npm);
fn npm(world: &World) {
    if installed(&["npm"]) {
        world.write(
            "package/package.json",
            r#"{"name": "greet", "version": "1.0.0"}"#,
        );
        world.host(&format!("tar czf {}/greet.tgz package", world.outside));
        let quiet = "--no-audit --no-update-notifier --fetch-retries 0";
        let line = format!("npm install {quiet} http://PLACE/greet.tgz && ls node_modules/greet");
        works_only_where_granted(world, &line);
    }
}

on_both_backends!(node_fetch);
fn node_fetch(world: &World) {
    if installed(&["node"]) {
        let code = "fetch('http://PLACE/').then(answer => answer.text()).then(console.log)";
        works_only_where_granted(world, &format!("node -e \"{code}\" | grep hello"));
    }
}

as_unprivileged!(java);
fn java(world: &World) {
    if installed(&["java", "javac"]) {
        let body = "java.net.URI.create(a[0]).toURL().openStream().transferTo(System.out);";
        let main = "public static void main(String[] a) throws Exception";
        world.write("Get.java", format!("class Get {{ {main} {{ {body} }} }}"));
        world
            .program("javac")
            .args(["Get.java"])
            .slow()
            .run()
            .succeeds();
        works_only_where_granted(world, "java Get http://PLACE/ | grep hello");
    }
}

on_both_backends!(a_raw_socket);
fn a_raw_socket(world: &World) {
    world.write(
        "get.py",
        "import socket, sys\n\
         link = socket.create_connection(tuple(sys.argv[1].split(':')))\n\
         link.sendall(b'GET / HTTP/1.0\\r\\n\\r\\n')\n\
         assert link.recv(99).endswith(b'hello\\n')",
    );
    works_only_where_granted(world, "python3 get.py PLACE");
}

on_both_backends!(https_keeps_its_certificate_check);
fn https_keeps_its_certificate_check(world: &World) {
    if !installed(&["curl", "openssl"]) {
        return;
    }
    world.host(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key \
         -out certificate -subj /CN=good.test -addext subjectAltName=DNS:good.test",
    );
    let serve = "s_server -www -key key -cert certificate -accept 127.0.0.1:0";
    let server = world.program("openssl").args(words(serve)).spawn();
    let said = server.wait_for("ACCEPT 127.0.0.1:");
    let port = said.trim().rsplit(':').next().unwrap().parse().unwrap();
    for how in ["", "--noproxy '*'"] {
        let line = format!("curl -fsS {how} --cacert certificate https://good.test:{port}/");
        let result = world.result(&refs(&grant(port)), &line);
        assert_eq!(result["exit_code"], 0, "{result}");
        assert_eq!(result["destinations"], json!([format!("good.test:{port}")]));
    }
}

as_unprivileged!(the_very_first_request_is_never_refused);
fn the_very_first_request_is_never_refused(world: &World) {
    let server = Server::echo();
    let line = format!(
        "exec 3<>/dev/tcp/good.test/{}; echo hi >&3; head -1 <&3",
        server.port
    );
    for _ in 0..200 {
        world
            .run(&refs(&grant(server.port)), &["bash", "-c", &line])
            .prints("hi\n");
    }
}
