//! Tells a program from any other file, and finds what a script hands over to.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, open};

use crate::base::paths::name_of;

/// A shim is shorter than this. Of a longer script, only the `#!` line counts.
const MAX_SHIM: usize = 2048;

/// ELF, and the two kinds of Mach-O.
const BINARIES: [&[u8]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

const HOME_SPELLINGS: &[&str] = &["~/", "$HOME/", "${HOME}/"];
const OWN_DIRECTORY_SPELLINGS: &[&str] = &["$(dirname $0)/", "`dirname $0`/", "${0%/*}/"];

pub(super) struct Program {
    /// The start of it, if it is a script.
    script: String,
}

impl Program {
    /// The mode alone says little: on some file systems every file is executable.
    pub fn at(real: &Path) -> Option<Program> {
        let found = real.symlink_metadata().ok()?;
        if !found.is_file() || found.mode() & 0o111 == 0 {
            return None;
        }
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut start = [0; MAX_SHIM];
        let mut file = File::from(open(real, flags, Mode::empty()).ok()?);
        let length = file.read(&mut start).ok()?;
        Program::starting(&start[..length])
    }

    fn starting(start: &[u8]) -> Option<Program> {
        let script = match start.strip_prefix(b"#!") {
            Some(rest) => String::from_utf8_lossy(rest).into_owned(),
            None if BINARIES.iter().any(|magic| start.starts_with(magic)) => String::new(),
            None => return None,
        };
        Some(Program { script })
    }

    /// Whether the start of it names this entry of its own directory or prefix: after `..`, after
    /// that directory's name, or after a variable or a substitution.
    pub fn names(&self, path: &Path) -> bool {
        let (own, above) = (format!("/{}", name_of(path)), path.parent().map(name_of));
        let is_name = |it: char| it.is_alphanumeric() || "-_.".contains(it);
        self.script.match_indices(&own).any(|(at, _)| {
            let before = self.script[..at].trim_end_matches(['"', '\'']);
            let rest = before.trim_end_matches(is_name);
            let word = &before[rest.len()..];
            let is_variable =
                rest.ends_with('$') || (word.is_empty() && rest.ends_with([')', '}', '`']));
            let is_home = word == "HOME" || before.ends_with("{HOME}");
            let is_relative = word == ".." || word == "." || (is_variable && !is_home);
            (is_relative || above.as_deref() == Some(word))
                && !self.script[at + own.len()..].starts_with(is_name)
        })
    }

    /// Its interpreter, and the paths on the lines with which a shim starts the real program.
    /// `directory` is the one that it was started from.
    pub fn hands_over_to(&self, home: &Path, directory: &Path) -> Vec<PathBuf> {
        let mut lines = self.script.lines().map(str::trim);
        let first = lines.next().unwrap_or_default();
        let is_shim = first.ends_with("sh") && self.script.len() + 2 < MAX_SHIM;
        let starts = |line: &&str| {
            let hands_over = line.contains("exec") || line.contains("$@");
            is_shim && hands_over && !line.starts_with('#')
        };
        let path = |word: &str| {
            let after = |starts: &[&str]| starts.iter().find_map(|it| word.strip_prefix(it));
            let in_home = after(HOME_SPELLINGS).map(|rest| home.join(rest));
            let beside = word.strip_prefix('\0').map(|rest| directory.join(rest));
            (in_home.or(beside)).or_else(|| word.starts_with('/').then(|| word.into()))
        };
        let lines = [first].into_iter().chain(lines.filter(starts));
        lines.flat_map(words).filter_map(|it| path(&it)).collect()
    }
}

/// The words of a shell line without their quotes. A NUL stands for the script's own directory.
fn words(line: &str) -> Vec<String> {
    let line = line.replace("\"$0\"", "$0");
    let line = (OWN_DIRECTORY_SPELLINGS.iter()).fold(line, |line, it| line.replace(it, "\0"));
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    for character in line.chars().chain([' ']) {
        match (character, quote) {
            ('"' | '\'', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            (' ' | '\t' | ';', None) => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_names_its_interpreter_and_what_it_starts() {
        for (script, expected) in [
            ("#!/v/bin/python -I\nexec('/no')", &["/v/bin/python"][..]),
            ("#!/bin/sh\ncat /no\n# exec /no", &["/bin/sh"]),
            (
                "#!/bin/sh\r\nexec \"$HOME/a b\" \"$@\"",
                &["/bin/sh", "/h/a b"],
            ),
            (
                "#!/bin/sh\n~/node /x.js \"$@\"",
                &["/bin/sh", "/h/node", "/x.js"],
            ),
            (
                "#!/bin/sh\nexec \"$(dirname \"$0\")/../x\"",
                &["/bin/sh", "/d/../x"],
            ),
            (
                "#!/bin/sh\n'''exec' '/v v/python' \"$0\"",
                &["/bin/sh", "/v v/python"],
            ),
            ("\x7fELF exec /no", &[]),
        ] {
            let program = Program::starting(script.as_bytes()).unwrap();
            let found = program.hands_over_to("/h".as_ref(), "/d".as_ref());
            assert_eq!(found, Vec::from_iter(expected.iter().map(Path::new)));
        }
        assert!(Program::starting(b"token = 1").is_none());
    }
}
