//! The account list, for a caller whom only a directory service knows.

use std::env;
use std::path::Path;

use super::configuration::read_text;
use super::{Entry, View};

impl View {
    /// Lets `whoami` know who is working.
    pub(super) fn add_accounts(&mut self) {
        if let Some(accounts) = self.accounts_with_caller() {
            self.add_default("/etc/passwd", Entry::File(accounts.into()));
        }
    }

    /// The account list with the caller added, where a directory service that the command cannot
    /// reach is all that knows them.
    fn accounts_with_caller(&self) -> Option<String> {
        let name = env::var("USER").or_else(|_| env::var("LOGNAME")).ok()?;
        let uid = crate::os::process::geteuid().as_raw().to_string();
        let gid = crate::os::process::getegid().as_raw();
        let path = Path::new("/etc/passwd");
        let accounts = read_text(path).filter(|_| !path.is_symlink())?;
        let known = (accounts.lines()).any(|line| line.split(':').nth(2) == Some(&uid));
        let home = self.home.to_str()?;
        let fits = |field: &str| !field.is_empty() && !field.contains([':', '\n']);
        let added = format!("{name}:x:{uid}:{gid}::{home}:/bin/sh\n");
        (!known && fits(&name) && fits(home))
            .then(|| accounts.trim_end().to_owned() + "\n" + &added)
    }
}
