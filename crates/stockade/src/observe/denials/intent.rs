//! What a command meant to do to a path, as its message or its own words tell.

/// In the order of how much must be granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Intent {
    Read,
    Write,
    /// To remove it, or rename from or over it, which changes its directory.
    Replace,
}

const REPLACING: &[&str] = &["remove", "unlink", "renam", "cannot move", "rmdir"];
const WRITING: &[&str] = &[
    "create",
    "touch",
    "mkdir",
    "write",
    "writing",
    "output file",
    "tee:",
    "changing",
];

impl Intent {
    /// `message` is in lower case, and without the path.
    pub fn of_message(message: &str) -> Intent {
        let has = |words: &[&str]| words.iter().any(|word| message.contains(word));
        match (has(REPLACING), has(WRITING)) {
            (true, _) => Intent::Replace,
            (_, true) => Intent::Write,
            _ => Intent::Read,
        }
    }

    /// Shells and interpreters report a failed write as they do a failed read. The command's own
    /// text may tell the two apart.
    pub fn of_command(command: &str, path: &str) -> Intent {
        const QUOTES: [char; 3] = ['\'', '"', ' '];
        let at = |(start, _)| {
            let before: &str = command.split_at(start).0.trim_end_matches(QUOTES);
            let after = command[start + path.len()..].trim_start_matches(QUOTES);
            let mode = after.strip_prefix(',').unwrap_or_default().trim_start();
            let mode = mode.trim_start_matches("mode=").strip_prefix(['\'', '"']);
            let mut writers = [">", ">|", " -o", "writeFileSync(", "appendFileSync("].iter();
            let mut removers = ["remove(", "unlink(", "unlinkSync(", "rmtree("].iter();
            let mut simple_command = before.rsplit([';', '&', '\n']).take(1);
            if removers.any(|remover| before.ends_with(remover))
                || simple_command.any(|words| words.contains("sed -i"))
            {
                return Intent::Replace;
            }
            let writes = writers.any(|writer| before.ends_with(writer))
                || after.starts_with(").write_")
                || mode.is_some_and(|mode| mode.starts_with(['w', 'a', 'x']));
            if writes { Intent::Write } else { Intent::Read }
        };
        let is_whole = |(start, _): &(usize, &str)| {
            let goes_on = |next: char| next.is_alphanumeric() || "._-".contains(next);
            !command[start + path.len()..].starts_with(goes_on)
        };
        let intents = command.match_indices(path).filter(is_whole).map(at);
        intents.max().unwrap_or(Intent::Read)
    }
}

/// A command with its paths as a shell's errors give them: from `home`, and without quoting.
pub(super) fn with_home(command: &str, home: &str) -> String {
    let plain = command.replace(['\'', '"', '\\'], "");
    let plain = plain.replace("${HOME}/", "~/").replace("$HOME/", "~/");
    plain.replace("~/", &format!("{home}/"))
}

/// The words of a command, any of which may be a path.
pub(super) fn words_of(command: &str) -> impl Iterator<Item = &str> {
    const MOST_WORDS: usize = 256;
    let words = command.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c));
    words.filter(|word| !word.is_empty()).take(MOST_WORDS)
}
