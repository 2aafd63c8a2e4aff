use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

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

/// The first line of a run that then waits for its input to end, and Stockade's peak memory by then.
pub fn observe(mut command: Command) -> (String, f64) {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut output, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    output.read_line(&mut line).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak = status
        .split("VmHWM:")
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next());
    drop(child.stdin.take());
    output.read_to_end(&mut Vec::new()).unwrap();
    assert!(child.wait().unwrap().success());
    (line, peak.unwrap().parse::<f64>().unwrap() / 1024.0)
}
