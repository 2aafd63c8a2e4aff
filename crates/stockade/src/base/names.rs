//! Asking the machine's name services.

use std::net::{IpAddr, ToSocketAddrs};

/// The system's own program can load the modules that a static binary must not.
pub fn getent() -> Option<std::process::Command> {
    use std::process::{Command, Stdio};

    // By full path, because the caller's `PATH` may lead into the workspace.
    let places = ["/usr/bin/getent", "/run/current-system/sw/bin/getent"];
    let mut getent = Command::new(
        places
            .iter()
            .find(|it| std::path::Path::new(it).is_file())?,
    );
    getent.env_clear().stdin(Stdio::null());
    getent.stdout(Stdio::piped()).stderr(Stdio::null());
    Some(getent)
}

/// The addresses that the host's programs would get for a name, best first. It may block.
pub fn look_up(name: &str) -> Vec<IpAddr> {
    #[cfg(target_os = "linux")]
    match getent() {
        Some(getent) => return ask(getent, name).unwrap_or_default(),
        None => {
            static CONFIGURED: std::sync::Once = std::sync::Once::new();
            CONFIGURED.call_once(|| stockade_sys::name_services::use_only(c"hosts", c"files dns"));
        }
    }
    let found = (name, 0).to_socket_addrs().into_iter().flatten();
    found.map(|address| address.ip()).collect()
}

#[cfg(target_os = "linux")]
fn ask(mut getent: std::process::Command, name: &str) -> Option<Vec<IpAddr>> {
    let settings = ["RES_OPTIONS", "LOCALDOMAIN", "HOSTALIASES"].into_iter();
    getent.envs(settings.filter_map(|name| Some((name, std::env::var_os(name)?))));
    let mut child = getent.args(["--", "ahosts", name]).spawn().ok()?;
    let answer = std::io::read_to_string(child.stdout.take()?);
    let _ = child.wait();
    let address = |line: &str| line.split_whitespace().next()?.parse().ok();
    let mut found = Vec::from_iter(answer.ok()?.lines().filter_map(address));
    // Each comes once for every kind of socket.
    found.dedup();
    Some(found)
}
