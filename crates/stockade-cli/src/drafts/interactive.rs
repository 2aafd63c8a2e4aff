//! `stockade apply --interactive`.

use std::io::{self, Write};
use std::path::PathBuf;

use stockade::{ApplyOptions, Diff, DiffStyle, Drafts, FileChange, SandboxError};
use stockade_policy::printable;

use super::{diff, print, say};

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Yes,
    No,
    /// Yes to this and all that follows.
    All,
    /// No to this and all that follows.
    Done,
}

/// Narrows `options` to what the user agrees to, and says whether that is anything.
pub fn choose(drafts: &Drafts, options: &mut ApplyOptions) -> Result<bool, SandboxError> {
    let diff = drafts.diff(options.draft.as_deref(), &options.paths)?;
    diff.require_readable()?;
    let style = Some(diff::style())
        .filter(|it| *it != DiffStyle::Patch)
        .unwrap_or(DiffStyle::Readable);
    let files = diff.files();
    let (mut chosen, mut declined, mut standing) = (Vec::new(), Vec::new(), None);
    for (position, file) in files.iter().enumerate() {
        let path = file.path.display();
        let answer = match standing {
            _ if file.sensitive && !options.include_sensitive => {
                say(format_args!(
                    "passed over {path}, which the host may run or trust; add --include-sensitive to be asked"
                ));
                Answer::No
            }
            _ if file.conflict && !options.force => {
                say(format_args!(
                    "passed over {path}, which has changed in the real tree; add --force to be asked"
                ));
                Answer::No
            }
            Some(answer) => answer,
            None => {
                print(|out| diff.write_file(position, out, style))?;
                ask(&format!(
                    "({}/{}) apply {}",
                    position + 1,
                    files.len(),
                    describe(file)
                ))?
            }
        };
        standing = standing.or(Some(answer).filter(|it| matches!(it, Answer::All | Answer::Done)));
        match answer {
            Answer::Yes | Answer::All => chosen.push(file.path.clone()),
            Answer::No | Answer::Done => declined.push(file.path.clone()),
        }
    }
    diff.pin(options);
    if declined.is_empty() && takes_the_rest(&diff, options, standing, style)? {
        return Ok(!diff.is_empty());
    }
    // A directory's path would bring all that is in it.
    let holds_declined =
        |path: &PathBuf| path == "." || declined.iter().any(|it| it.starts_with(path));
    chosen.retain(|path| !holds_declined(path));
    options.paths = chosen;
    Ok(!options.paths.is_empty())
}

/// Git's state goes only with every file, and what git ignores only if it was asked for.
fn takes_the_rest(
    diff: &Diff,
    options: &ApplyOptions,
    standing: Option<Answer>,
    style: DiffStyle,
) -> Result<bool, SandboxError> {
    if standing == Some(Answer::All) || !(diff.changes_git() || options.include_ignored) {
        return Ok(true);
    }
    print(|out| diff.write_rest(out, style))?;
    Ok(matches!(
        ask("apply the rest, as listed")?,
        Answer::Yes | Answer::All
    ))
}

fn describe(file: &FileChange) -> String {
    let kind = serde_json::json!(file.kind);
    printable(&format!(
        "{} ({})",
        file.path.display(),
        kind.as_str().unwrap_or_default()
    ))
}

/// The end of the input is no consent to what was chosen so far.
fn ask(question: &str) -> Result<Answer, SandboxError> {
    loop {
        let _ = write!(
            io::stderr(),
            "{question}? [y]es, [n]o, [a]ll the rest, [q]uit with those chosen: "
        );
        let mut line = String::new();
        if !matches!(io::stdin().read_line(&mut line), Ok(1..)) {
            let recovery = "nothing was written: answer each question, or drop --interactive";
            let _ = writeln!(io::stderr());
            return Err(SandboxError::invalid_args(
                "ask what to apply",
                "the input has ended",
                recovery,
            ));
        }
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Answer::Yes),
            "n" | "no" => return Ok(Answer::No),
            "a" | "all" => return Ok(Answer::All),
            "q" | "quit" => return Ok(Answer::Done),
            _ => {}
        }
    }
}
