//! The commands that are guests.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use stockade_policy::Arm;

use super::command::{Command, Progress};

impl Command {
    /// Runs Python source in the guest interpreter, as `python3 -c` would. It reaches only the
    /// workspace and the granted paths. The grant must allow the program `python`.
    ///
    /// ```no_run
    /// use stockade::{Command, Confined, Sandbox, workspace_grant};
    ///
    /// let grant = workspace_grant(".", "python").fuel(1_000_000_000);
    /// let outcome = Confined::detect().run(&Command::python("print(6 * 7)"), &grant)?;
    /// assert_eq!(outcome.stdout_text(), "42\n");
    /// # Ok::<(), stockade::SandboxError>(())
    /// ```
    pub fn python(code: impl AsRef<OsStr>) -> Self {
        Command::interactive_python().arg("-c").arg(code)
    }

    /// Runs a script that the guest can see, or with `-` the one on standard input.
    pub fn python_file(script: impl AsRef<Path>) -> Self {
        let script = script.as_ref().as_os_str();
        let like_an_option = matches!(script.as_encoded_bytes(), [b'-', _, ..]);
        let python = Command::interactive_python();
        python.args(like_an_option.then_some("--")).arg(script)
    }

    /// Runs a Python module, as `python3 -m` would.
    pub fn python_module(name: impl AsRef<OsStr>) -> Self {
        Command::interactive_python().arg("-m").arg(name)
    }

    /// Starts the guest interpreter with no script, so that it reads one from standard input.
    pub fn interactive_python() -> Self {
        Command {
            arm: Arm::Python,
            ..Command::new("python")
        }
    }

    /// Runs a wasip1 module, binary or text. The grant must allow it as a program. A relative path
    /// is taken from the directory that the command starts in.
    pub fn wasm(module: impl AsRef<Path>) -> Self {
        Command {
            arm: Arm::Wasm,
            ..Command::new(module.as_ref())
        }
    }

    /// Has this wasip1 build of CPython run a Python command, instead of the built-in one.
    pub fn python_wasm(mut self, interpreter: impl AsRef<Path>) -> Self {
        self.guest.interpreter = Some(interpreter.as_ref().into());
        self
    }

    /// Tells `listener` each slow step that comes before a guest's first run, and then `None`.
    pub fn on_progress(mut self, listener: impl Fn(Option<&str>) + Send + Sync + 'static) -> Self {
        self.guest.progress = Some(Progress(Arc::new(listener)));
        self
    }

    pub(crate) fn is_guest(&self) -> bool {
        matches!(self.arm, Arm::Python | Arm::Wasm)
    }

    /// The module that runs this guest, unless the built-in Python does.
    pub(crate) fn module(&self) -> Option<&Path> {
        match self.arm {
            Arm::Wasm => Some(self.program.as_ref()),
            _ => self.guest.interpreter.as_deref(),
        }
    }

    pub(crate) fn report_progress(&self, step: Option<&str>) {
        (self.guest.progress.iter()).for_each(|Progress(listener)| listener(step));
    }
}
