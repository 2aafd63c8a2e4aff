//! The commands that are guests.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stockade_policy::Arm;

use crate::confined::Confined;
use crate::request::Command;

/// The settings of a command that only a guest has.
#[derive(Clone, Debug, Default)]
pub(crate) struct GuestOptions {
    interpreter: Option<PathBuf>,
    progress: Option<Progress>,
}

#[derive(Clone)]
struct Progress(Arc<Listener>);

type Listener = dyn Fn(Option<&str>) + Send + Sync;

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}

pub(crate) fn is_guest(command: &Command) -> bool {
    matches!(command.arm, Arm::Python | Arm::Wasm)
}

impl Confined {
    /// Runs guests with this `stockade-wasi` binary, instead of looking for one.
    pub fn wasi_runtime(mut self, binary: impl AsRef<Path>) -> Self {
        self.guests.runtime = Some(binary.as_ref().into());
        self
    }
}

impl Command {
    /// Runs Python source in the guest interpreter, as `python3 -c` would. It reaches only the
    /// workspace and the granted paths. The grant must give leave to start `python`.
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

    /// Runs a wasip1 module, binary or text. The grant must give leave to start it. A relative path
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

    /// The module that runs this guest, unless the built-in Python does.
    pub(super) fn module(&self) -> Option<&Path> {
        match self.arm {
            Arm::Wasm => Some(self.program.as_ref()),
            _ => self.guest.interpreter.as_deref(),
        }
    }

    pub(super) fn report_progress(&self, step: Option<&str>) {
        (self.guest.progress.iter()).for_each(|Progress(listener)| listener(step));
    }
}
