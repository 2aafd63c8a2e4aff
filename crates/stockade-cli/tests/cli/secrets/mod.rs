//! Secrets, request rules and registries, with made-up keys and a server of the test's own.

mod clients;
mod guards;
mod registries;
mod rules;

use serde_json::Value;

use crate::support::{Invocation, Ran, Running, World, installed};

pub const KEY: &str = "made-up-5ecre7-0123456789";
const GRANT: &[&str] = &["--secret", "KEY=api.test"];
const CURL: &str = r#"curl -sS -H "Authorization: Bearer $KEY""#;

/// Prints whatever has the key, among all that the sandbox can read of its own. The brackets keep
/// the line itself from having it.
pub const SEARCH: &str = r#"{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; } 2> /dev/null | grep -ao 'made-up-[5]ecre7'
    grep -rlsa -D skip 'made-up-[5]ecre7' . "$HOME" "$TMPDIR" "${SSL_CERT_FILE%/*}""#;

/// Makes `root.pem`, and `server.pem` and `server.key` for `names`, outside.
pub fn certify(world: &World, names: &[&str]) {
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    world.host(&format!(
        "cd {}; {new} -keyout root.key -out root.pem -subj /CN=root
        {new} -keyout server.key -out server.pem -subj /CN=server -CA root.pem -CAkey root.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{}",
        world.outside,
        names.join(",DNS:"),
    ));
}

/// `api.test` and `other.test`, which serve what is in `files` outside.
pub struct Api<'a> {
    world: &'a World,
    _server: Running,
}

impl<'a> Api<'a> {
    pub fn start(world: &'a World) -> Option<Api<'a>> {
        installed(&["node", "openssl", "curl"]).then_some(())?;
        certify(world, &["api.test", "other.test"]);
        let script = world.write(&world.in_outside("api.js"), include_str!("api.js"));
        world.write(&world.in_outside("log"), "");
        let paths = ["server.pem", "server.key", "log", "files"].map(|it| world.in_outside(it));
        // By a file, since the host's command lines can be read without namespaces.
        world.write(&world.in_outside("files.key"), KEY);
        let server = world.program("node").args([script]).args(paths).spawn();
        server.wait_for("ready");
        Some(Api {
            world,
            _server: server,
        })
    }

    /// `stockade SUBCOMMAND OPTIONS`, for a user who has the key and trusts the server.
    pub fn stockade(&self, subcommand: &str, options: &[&str]) -> Invocation {
        let pins = [
            "--resolve=api.test=127.0.0.1",
            "--resolve=other.test=127.0.0.1",
        ];
        let pins = pins
            .iter()
            .filter(|_| !options.iter().any(|it| it.starts_with("--resolve")));
        let stockade = self.world.stockade(&[subcommand]).args(pins).args(options);
        stockade
            .env("KEY", KEY)
            .env("SSL_CERT_FILE", self.world.in_outside("root.pem"))
    }

    #[track_caller]
    pub fn sh(&self, options: &[&str], line: &str) -> Ran {
        self.stockade("sh", options)
            .args([line])
            .slow()
            .run()
            .never_shows(KEY)
    }

    #[track_caller]
    pub fn result(&self, options: &[&str], line: &str) -> Value {
        self.sh(&[options, &["--json"]].concat(), line).json()
    }

    /// A line for each request since the last call.
    pub fn heard(&self) -> String {
        let log = self.world.in_outside("log");
        let heard = self.world.read(&log);
        self.world.write(&log, "");
        heard
    }

    pub fn put(&self, path: &str, contents: impl AsRef<[u8]>) -> String {
        self.world
            .write(&self.world.in_outside(&format!("files/{path}")), contents)
    }

    /// The wheel of `greet`, with an index at `simple`.
    fn put_wheel(&self) {
        let wheel = "greet-1-py3-none-any.whl";
        self.put(
            "simple/greet/index.html",
            format!("<!DOCTYPE html><a href=\"/{wheel}\">{wheel}</a>"),
        );
        self.world.write_wheel(&self.put(wheel, ""));
    }

    /// The package `greet`, with this install script, in a registry at `npm`.
    fn put_package(&self, script: &str) {
        let mut manifest = serde_json::json!({"name": "greet", "version": "1.0.0", "scripts": {"install": script}});
        self.world
            .write("package/package.json", manifest.to_string());
        self.world.host(&format!(
            "tar czf {} package; rm -r package",
            self.put("npm/greet.tgz", "")
        ));
        manifest["dist"] = serde_json::json!({"tarball": "https://api.test/npm/greet.tgz"});
        let listing = serde_json::json!({"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}});
        self.put("npm/greet", listing.to_string());
    }
}
