use std::fs;
use std::path::Path;
use std::process::Command;

use super::Scratch;

/// The baseline: `/bin/true` in all of bubblewrap's namespaces, with no copy and no ceilings.
pub fn bubblewrap(scratch: &Scratch) -> Command {
    let mut command = scratch.program("/usr/bin/bwrap");
    command.args(["--unshare-all", "--die-with-parent"]);
    for dir in ["/usr", "/etc", "/bin", "/lib", "/lib64"] {
        match fs::read_link(dir) {
            Ok(target) => command.arg("--symlink").arg(target).arg(dir),
            Err(_) if Path::new(dir).exists() => command.args(["--ro-bind", dir, dir]),
            Err(_) => continue,
        };
    }
    command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
    command.arg("--bind").args([&scratch.workspace; 2]);
    command.arg("/bin/true");
    command
}

/// Empty if the process has gone.
pub fn status_field(pid: u32, name: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let mut fields = status.lines().filter_map(|line| line.split_once(':'));
    let field = fields.find(|(field, _)| *field == name);
    field.map_or("", |(_, value)| value.trim()).to_owned()
}
