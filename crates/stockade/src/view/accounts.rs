//! The lists of accounts and groups, for a caller whom only a directory service knows.

use std::env;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::{Entry, View};
use crate::base::files::read_text;
use crate::base::os::process::{getegid, geteuid};

/// How long a directory service may hold up a start.
const PATIENCE: Duration = Duration::from_secs(1);

impl View {
    /// Lets `whoami` and `id` know who is working. The command cannot reach a directory service.
    pub(super) fn add_accounts(&mut self) {
        let user = env::var("USER").or_else(|_| env::var("LOGNAME")).ok();
        let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
        let home = self.home.to_str().map(str::to_owned).unwrap_or_default();
        self.add_line("/etc/passwd", uid, |_| {
            let user = user.as_ref().filter(|user| fits(user) && fits(&home))?;
            Some(format!("{user}:x:{uid}:{gid}::{home}:/bin/sh"))
        });
        self.add_line("/etc/group", gid, |groups| {
            // A container's bare number has no name to ask for.
            if user.is_none() && !has_directory_service() {
                return None;
            }
            let is_free = |name: &String| {
                fits(name) && !(groups.lines()).any(|line| line.split(':').next() == Some(name))
            };
            let names = group_name(gid).into_iter().chain(user);
            let mut names = names.chain([format!("group{gid}")]);
            names.find(is_free).map(|name| format!("{name}:x:{gid}:"))
        });
    }

    /// Adds a line to a list that has none for `id`.
    fn add_line(&mut self, list: &str, id: u32, line: impl FnOnce(&str) -> Option<String>) {
        let id = id.to_string();
        let lacks_it = |text: &String| !(text.lines()).any(|it| it.split(':').nth(2) == Some(&id));
        let list = Path::new(list);
        if let Some(text) = read_text(list).filter(|text| lacks_it(text) && !list.is_symlink())
            && let Some(line) = line(&text)
        {
            let text = format!("{}\n{line}\n", text.trim_end());
            self.add_default(list, Entry::File(text.into()));
        }
    }
}

fn fits(field: &str) -> bool {
    !field.is_empty() && !field.contains([':', '\n'])
}

fn has_directory_service() -> bool {
    let text = read_text("/etc/nsswitch.conf".as_ref()).unwrap_or_default();
    let sources = text.lines().filter_map(|line| line.strip_prefix("group:"));
    let mut sources = sources.flat_map(str::split_whitespace);
    sources.any(|it| !it.starts_with('[') && !["files", "compat", "systemd"].contains(&it))
}

/// What the directory service calls a group. It is asked once.
fn group_name(gid: u32) -> Option<String> {
    static ANSWER: OnceLock<(u32, Option<String>)> = OnceLock::new();
    let (asked, name) = ANSWER.get_or_init(|| (gid, ask_getent(gid)));
    name.clone().filter(|_| *asked == gid)
}

fn ask_getent(gid: u32) -> Option<String> {
    let mut getent = crate::base::names::getent()?;
    let mut child = getent.args(["group", &gid.to_string()]).spawn().ok()?;
    let began = Instant::now();
    while began.elapsed() < PATIENCE && matches!(child.try_wait(), Ok(None)) {
        std::thread::sleep(Duration::from_micros(200));
    }
    if matches!(child.try_wait(), Ok(None)) {
        let _ = child.kill();
    }
    let answer = child.wait_with_output().ok()?.stdout;
    let answer = String::from_utf8_lossy(&answer);
    answer.split_once(':').map(|(name, _)| name.into())
}
