//! Real clients, with no configuration but the key.

use super::{Api, CURL, GRANT, KEY};
use crate::support::{World, installed};

#[track_caller]
fn uses_the_key(api: &Api<'_>, line: &str) -> String {
    api.sh(GRANT, line).succeeds().stdout_has("hello");
    let heard = api.heard();
    assert!(
        heard.contains(KEY) && !heard.contains("placeholder"),
        "{heard}"
    );
    heard
}

offline!(curl);
fn curl(world: &World) {
    let Some(api) = Api::start(world) else { return };
    for (how, version) in [
        ("", " 2.0 "),
        ("--http1.1", " 1.1 "),
        ("--noproxy '*'", " 2.0 "),
    ] {
        assert!(uses_the_key(&api, &format!("{CURL} {how} https://api.test/")).contains(version));
    }
    uses_the_key(&api, r#"curl -fsS -u "me:$KEY" https://api.test/"#);
    uses_the_key(&api, &format!("{CURL} http://api.test/ http://api.test/"));
    if world.has_namespaces() {
        uses_the_key(&api, &format!("env -i {CURL} https://api.test/"));
    }
    api.sh(
        &["--net", "api.test", "--env", "KEY=other"],
        &format!("{CURL} https://api.test/"),
    )
    .prints("no\n");
}

offline!(git);
fn git(world: &World) {
    let Some(api) = Api::start(world) else { return };
    world.write("file", "hello");
    world.git_init();
    let served = world.in_outside("files/served.git");
    world.host(&format!(
        "git clone -q --bare . {served}; git -C {served} update-server-info"
    ));
    uses_the_key(
        &api,
        r#"git clone -q "https://me:$KEY@api.test/served.git" copy && cat copy/file"#,
    );
}

offline!(pip);
fn pip(world: &World) {
    let Some(api) = Api::start(world) else { return };
    api.put_wheel();
    let install = "python3 -m pip install -q --retries 0 --disable-pip-version-check -t lib";
    uses_the_key(
        &api,
        &format!(r#"{install} -i "https://me:$KEY@api.test/simple" greet && python3 lib/greet.py"#),
    );
}

offline!(npm);
fn npm(world: &World) {
    let Some(api) = Api::start(world) else { return };
    api.put_package("echo hello > ../../said");
    world.write(
        ".npmrc",
        "registry=https://api.test/npm/\n//api.test/npm/:_authToken=${KEY}\n",
    );
    uses_the_key(
        &api,
        "npm install --no-audit --no-update-notifier --fetch-retries 0 greet && cat said",
    );
}

offline!(node_fetch_and_python);
fn node_fetch_and_python(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let code = "fetch('https://api.test/', {headers: {authorization: process.env.KEY}}).then(it => it.text()).then(console.log)";
    uses_the_key(&api, &format!("node -e \"{code}\""));
    let code = "import os, ssl; from urllib.request import *
strict = ssl.create_default_context(); strict.verify_flags |= ssl.VERIFY_X509_STRICT
print(urlopen(Request('https://api.test/', headers={'Authorization': os.environ['KEY']}), context=strict).read())";
    uses_the_key(&api, &format!("python3 -c \"{code}\""));
}

offline!(java);
fn java(world: &World) {
    let Some(api) = Api::start(world) else { return };
    if !installed(&["java"]) {
        return;
    }
    let body = r#"var it = java.net.URI.create("https://api.test/").toURL().openConnection();
    it.setRequestProperty("Authorization", System.getenv("KEY")); it.getInputStream().transferTo(System.out);"#;
    world.write(
        "Get.java",
        format!(
            "class Get {{ public static void main(String[] a) throws Exception {{ {body} }} }}"
        ),
    );
    let options = [
        GRANT,
        &[
            "--env",
            "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStorePassword=changeit",
        ],
    ]
    .concat();
    api.sh(&options, "java Get.java").prints("hello\n");
    uses_the_key(&api, "java Get.java");
}

offline!(an_event_passes_before_its_stream_ends);
fn an_event_passes_before_its_stream_ends(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let stars = "*".repeat(KEY.len());
    for how in ["--http1.1", "--http2"] {
        let line = format!(
            "{CURL} {how} -N https://api.test/events | {{ read -r first; echo $first; curl -s https://api.test/release; cat; }}"
        );
        api.sh(GRANT, &line)
            .prints(&format!("data: first\n\ndata: {stars}\n\n"));
        api.sh(GRANT, &format!("{CURL} {how} https://api.test/cut"))
            .fails();
    }
}

offline!(a_websocket_carries_the_key_and_no_echo_of_it);
fn a_websocket_carries_the_key_and_no_echo_of_it(world: &World) {
    let Some(api) = Api::start(world) else { return };
    world.write("talk.py", r#"import os, socket, ssl
it = ssl.create_default_context().wrap_socket(socket.create_connection(('api.test', 443)), server_hostname='api.test')
it.sendall(b'GET /chat HTTP/1.1\r\nHost: api.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nAuthorization: %s\r\n\r\n' % os.environb[b'KEY'])
said = b''
while not said.endswith((b'!', b'*\'\n', b'chat\'\n')): said += it.recv(999)
it.sendall(b'ping'); print(said.split(b'\n')[-1].decode(), it.recv(4).decode() if b' 101' in said else said[9:12].decode())"#);
    api.sh(GRANT, "python3 talk.py")
        .prints(&format!("{}! ping\n", "*".repeat(KEY.len())));
    assert!(api.heard().contains(KEY));
    let ruled = |rule| {
        api.sh(
            &[GRANT, &["--allow-request", rule]].concat(),
            "python3 talk.py",
        )
    };
    ruled("GET api.test/*").prints(" 403\n");
    ruled("* api.test/chat").stdout_has("! ping");
}

offline!(an_answer_with_no_length_ends_as_it_would_directly);
fn an_answer_with_no_length_ends_as_it_would_directly(world: &World) {
    let Some(api) = Api::start(world) else { return };
    world.write("get.py", r#"import os, socket, ssl
strict = ssl.create_default_context(cafile=os.environ['SSL_CERT_FILE']); strict.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
it = strict.wrap_socket(socket.create_connection(('api.test', 443)), server_hostname='api.test', suppress_ragged_eofs=False)
it.sendall(b'GET /ragged HTTP/1.1\r\nHost: api.test\r\n\r\n'); said = b''
try:
    while more := it.recv(999): said += more
except ssl.SSLError: print('cut after', said[-4:].decode())"#);
    for options in [GRANT, &["--net", "api.test"]] {
        api.sh(options, "python3 get.py").prints("cut after half\n");
    }
}

offline!(an_answer_that_comes_before_the_end_of_an_upload_arrives);
fn an_answer_that_comes_before_the_end_of_an_upload_arrives(world: &World) {
    let Some(api) = Api::start(world) else { return };
    world.write("large", "x".repeat(3 << 20));
    let post = |how, path| {
        format!("curl -sS {how} -H Expect: --data-binary @large https://api.test/{path}")
    };
    for path in ["", "late"] {
        api.sh(GRANT, &post("--http2", path)).prints("no\n");
    }
    for how in ["--http1.1", "--http2"] {
        api.sh(GRANT, &post(how, "open")).prints("open\n");
        api.sh(&["--allow-request", "GET api.test/*"], &post(how, "open"))
            .stdout_has("is refused");
    }
}
