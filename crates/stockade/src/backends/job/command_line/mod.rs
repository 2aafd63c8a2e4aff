//! Turns words into the one string that a Windows program is given, and splits for itself.
//!
//! Most programs split it as the C runtime does. `cmd` has rules of its own and runs every batch
//! file, so a word that it would act on is refused.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;
use stockade_sys::paths::from_bytes;

const LONGEST: usize = 32_766;
const LONGEST_FOR_CMD: usize = 8191;

/// No AutoRun command, no `!` expansion, and exactly one pair of quotes taken off the line.
const CMD_OPTIONS: &str = " /d /e:on /v:off /s";
const POWERSHELL_OPTIONS: [&str; 2] = ["-NoLogo", "-NoProfile"];

#[derive(Debug, PartialEq)]
pub(crate) struct CommandLine {
    pub program: PathBuf,
    pub text: OsString,
}

/// The system's own interpreters, which `PATH` has no say in.
pub(crate) struct Interpreters {
    pub cmd: PathBuf,
    pub powershell: PathBuf,
}

impl CommandLine {
    pub fn of_program(
        program: &Path,
        arguments: &[OsString],
        system: &Interpreters,
    ) -> Result<CommandLine, SandboxError> {
        let words = arguments.iter().map(OsString::as_os_str);
        match lower(program.extension()).as_str() {
            "bat" | "cmd" => Draft::new(&system.cmd).batch(program, arguments),
            "ps1" => {
                let options = POWERSHELL_OPTIONS.into_iter().chain(["-File"]);
                let script = options.map(OsStr::new).chain([program.as_os_str()]);
                Draft::new(&system.powershell).words(script.chain(words))
            }
            _ if is_cmd(program) => Draft::new(program).cmd_itself(arguments),
            _ => Draft::new(program).words(words),
        }
    }

    /// `arguments` are those of `sh`: none, or `-c`, `--` and the line.
    pub fn of_shell(shell: &Path, arguments: &[OsString]) -> Result<CommandLine, SandboxError> {
        let draft = Draft::new(shell);
        let is_powershell = matches!(lower(shell.file_stem()).as_str(), "powershell" | "pwsh");
        let options = POWERSHELL_OPTIONS.map(OsStr::new).into_iter();
        match arguments {
            _ if !is_cmd(shell) && !is_powershell => draft.words(arguments),
            [] if is_powershell => draft.words(options),
            [] => draft.words(["/d"]),
            [_, _, line] if is_powershell => {
                let line = ["-NonInteractive".as_ref(), "-Command".as_ref(), &**line];
                draft.words(options.chain(line))
            }
            [_, _, line] => draft.cmd_line(CMD_OPTIONS, "/c", line.as_encoded_bytes()),
            _ => Err(draft.refusal(
                "its line takes no arguments",
                "write them into the line, or pass them with --env",
            )),
        }
    }
}

fn lower(part: Option<&OsStr>) -> String {
    part.unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_cmd(program: &Path) -> bool {
    lower(program.file_name()) == "cmd.exe"
}

struct Draft<'a> {
    program: &'a Path,
    text: Vec<u8>,
}

impl<'a> Draft<'a> {
    /// The first word knows no escapes, and a path holds no quote.
    fn new(program: &'a Path) -> Self {
        let text = [b"\"", program.as_os_str().as_encoded_bytes(), b"\""].concat();
        Draft { program, text }
    }

    fn words(
        mut self,
        words: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<CommandLine, SandboxError> {
        for word in words {
            push_word(&mut self.text, word.as_ref().as_encoded_bytes());
        }
        self.finish(LONGEST)
    }

    /// Quotes keep every sign from `cmd` but these two, and a line break.
    fn batch(self, script: &Path, arguments: &[OsString]) -> Result<CommandLine, SandboxError> {
        let mut line = Vec::new();
        let arguments = arguments.iter().map(OsString::as_os_str);
        for word in [script.as_os_str()].into_iter().chain(arguments) {
            let bytes = word.as_encoded_bytes();
            if bytes.iter().any(|byte| b"\"%".contains(byte)) {
                return Err(self.refusal(
                    &format!("it would act on the \" or % in '{:.80}'", word.display()),
                    "start the program that the batch file starts, or pass the text with --env",
                ));
            }
            line.extend((!line.is_empty()).then_some(b' '));
            push_quoted(&mut line, bytes, !is_plain(bytes));
        }
        self.cmd_line(CMD_OPTIONS, "/c", &line)
    }

    /// What follows `/c` or `/k` is a line, which the C runtime's escapes would only garble.
    fn cmd_itself(mut self, arguments: &[OsString]) -> Result<CommandLine, SandboxError> {
        let is_switch = |word: &OsString| matches!(lower(Some(word)).as_str(), "/c" | "/k");
        let Some(switch) = arguments.iter().position(is_switch) else {
            return self.words(arguments);
        };
        for option in &arguments[..switch] {
            push_word(&mut self.text, option.as_encoded_bytes());
        }
        let rest = &arguments[switch + 1..];
        let spell = |word: &OsString| match word.as_encoded_bytes() {
            bytes if rest.len() > 1 && has_gap(bytes) => [b"\"", bytes, b"\""].concat(),
            bytes => bytes.to_vec(),
        };
        let line = rest.iter().map(spell).collect::<Vec<_>>().join(&b' ');
        self.cmd_line(" /s", &lower(Some(&arguments[switch])), &line)
    }

    fn cmd_line(
        mut self,
        options: &str,
        switch: &str,
        line: &[u8],
    ) -> Result<CommandLine, SandboxError> {
        let line = line.trim_ascii_end();
        if line.iter().any(|byte| b"\r\n".contains(byte)) {
            return Err(self.refusal(
                "it would drop all that follows a line break",
                "join the lines with &, or use PowerShell with --env SHELL=powershell",
            ));
        }
        self.text.extend(format!("{options} {switch} \"").bytes());
        self.text.extend(line.iter().chain(b"\""));
        self.finish(LONGEST_FOR_CMD)
    }

    fn finish(self, longest: usize) -> Result<CommandLine, SandboxError> {
        if String::from_utf8_lossy(&self.text).encode_utf16().count() > longest {
            return Err(self.refusal(
                &format!("its command line can have only {longest} characters"),
                "pass long input in a file or on standard input",
            ));
        }
        Ok(CommandLine {
            program: self.program.into(),
            text: from_bytes(&self.text).into_owned(),
        })
    }

    fn refusal(&self, subject: &str, recovery: &str) -> SandboxError {
        let action = format!("hand the command to {}", self.program.display());
        SandboxError::invalid_args(action, subject, recovery)
    }
}

fn has_gap(word: &[u8]) -> bool {
    word.is_empty() || word.iter().any(u8::is_ascii_whitespace)
}

/// Whether `cmd` leaves it alone without quotes, which a script's `%1` would show.
fn is_plain(word: &[u8]) -> bool {
    let is_harmless = |byte: &u8| byte.is_ascii_alphanumeric() || br"-_./:\@+".contains(byte);
    !word.is_empty() && word.iter().all(is_harmless)
}

fn push_word(text: &mut Vec<u8>, word: &[u8]) {
    text.push(b' ');
    push_quoted(text, word, has_gap(word) || word.contains(&b'"'));
}

/// Backslashes are doubled only where a quote follows them.
fn push_quoted(text: &mut Vec<u8>, word: &[u8], needs_quotes: bool) {
    if !needs_quotes {
        return text.extend(word);
    }
    text.push(b'"');
    let mut backslashes = 0;
    for &byte in word {
        if byte == b'"' {
            text.resize(text.len() + backslashes + 1, b'\\');
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
        text.push(byte);
    }
    text.resize(text.len() + backslashes, b'\\');
    text.push(b'"');
}

#[cfg(test)]
mod tests;
