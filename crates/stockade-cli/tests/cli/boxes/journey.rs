//! The README's day of work, with real npm and a real Vite.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::Boxed;
use crate::home::real_tools::fetched;
use crate::network::server::Server;
use crate::support::{eventually, free_port, installed};

const PACKAGE: &str = r#"{"name": "app", "type": "module", "devDependencies": {"vite": "*"},
    "scripts": {"dev": "vite --host 127.0.0.1 --strictPort", "test": "node check.js"}}"#;
const CHECK: &str = "import { version } from 'vite'; import { word } from './word.js';
    console.log('checked', word, version.split('.').length)";

/// What a browser's tab hears from the dev server.
struct Tab(TcpStream, String);

impl Tab {
    fn open(port: &str) -> Tab {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        let upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n\
            Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: vite-hmr";
        write!(
            stream,
            "GET / HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n{upgrade}\r\n\r\n"
        )
        .unwrap();
        stream
            .set_read_timeout(Some(Duration::from_millis(50)))
            .unwrap();
        Tab(stream, String::new())
    }

    fn hears(&mut self, word: &str) {
        eventually(word, || {
            let mut chunk = [0; 4096];
            let length = self.0.read(&mut chunk).unwrap_or(0);
            self.1 += &String::from_utf8_lossy(&chunk[..length]);
            self.1.contains(word)
        });
    }
}

in_each_box!(install_test_serve_edit_apply_and_undo);
fn install_test_serve_edit_apply_and_undo(b: &Boxed) {
    let Some(packed) = fetched("vite").filter(|_| installed(&["npm", "curl"])) else {
        return;
    };
    let registry = Server::files(&b.outside);
    let (address, port) = (
        format!("http://127.0.0.1:{}", registry.port),
        free_port().to_string(),
    );
    b.program("python3")
        .args([
            "-c",
            include_str!("registry.py"),
            &packed,
            &b.outside,
            &address,
        ])
        .run()
        .succeeds();
    b.write(
        &b.in_home(".npmrc"),
        format!("registry={address}\naudit=false\nupdate-notifier=false\n"),
    );
    b.write(
        &b.in_home(".config/stockade/config.toml"),
        format!("box = \"dev\"\nbackend = \"{}\"\n", b.backend),
    );
    b.write("package.json", PACKAGE);
    b.write("check.js", CHECK);
    b.write("word.js", "export const word = 'first'\n");
    b.write(
        "index.html",
        r#"<script type="module" src="/word.js"></script>"#,
    );
    b.write(".gitignore", "node_modules\n");
    b.git_init();
    let npm = |args: &[&str]| b.stockade(&["run", "--", "npm"]).args(args).slow();

    b.cli(&[
        "start",
        "--host-port",
        &registry.port.to_string(),
        "--publish",
        &port,
    ])
    .succeeds();
    npm(&["install"]).run().succeeds();
    npm(&["test"])
        .run()
        .succeeds()
        .stdout_has("checked first 3");
    let server = npm(&["run", "dev", "--", "--port", &port]).spawn();
    server.wait_for("ready in");
    let page = || b.host(&format!("curl -sS http://127.0.0.1:{port}/word.js"));
    page().stdout_has("first");
    let mut tab = Tab::open(&port);
    tab.hears("connected");

    b.host("sed -i s/first/second/ word.js");
    tab.hears("full-reload");
    page().stdout_has("second");
    npm(&["test"])
        .run()
        .succeeds()
        .stdout_has("checked second 3");

    b.cli(&["diff", "--stat"])
        .stdout_has("package-lock.json")
        .never_shows("word.js");
    b.cli(&["apply"]).succeeds();
    assert!(b.exists("package-lock.json") && !b.exists("node_modules"));
    b.cli(&["undo"]).succeeds();
    b.host("git status --short").prints(" M word.js\n");
    page().stdout_has("second");
}
