//! What starts in a view, where, and with which variables; and why it could not.

use std::io;
use std::path::{Path, PathBuf};

use stockade_policy::{Arm, Assurances, Outcome, SandboxError, Status, shell_words};

use crate::backends::contract::{Program, Request};
use crate::base::os::RealPath;
use crate::base::os::io::Errno;
use crate::base::paths::is_program;
use crate::base::resolve::resolve;
use crate::observe::denials::flags_to_read;
use crate::request::environment::{Environment, HOME_NAMES, INSIDE, TEMPORARY_NAMES, is_path};
use crate::request::{Command, Started};
use crate::view::View;

const NO_SHELL: &str = match cfg!(windows) {
    true => "neither cmd nor what SHELL names can be seen in the sandbox",
    false => "neither bash nor sh can be seen in the sandbox",
};

impl Program {
    pub fn new(
        request: &Request<'_>,
        view: &View,
        variables: Vec<(&'static str, String)>,
    ) -> Result<Self, SandboxError> {
        let mut environment = match &view.root {
            Some(root) => root.environment(),
            None => Environment::basic_of(request.caller),
        };
        (view.variables.iter()).for_each(|name| environment.pass_from(request.caller, name));
        environment.set(INSIDE, "1");
        for (name, value) in view.settings_variables() {
            environment.set(name, value);
        }
        (HOME_NAMES.iter()).for_each(|name| environment.set(name, view.home_as_spelt()));
        (TEMPORARY_NAMES.iter()).for_each(|name| environment.set(name, view.scratch_directory()));
        if view.is_hermetic {
            environment.set("PATH", view.hermetic_path());
        }
        follow_moves(&mut environment, view);
        if request.on_terminal().contains(&true) {
            environment.pass("TERM");
        }
        for (name, value) in variables {
            environment.set(name, value);
        }
        (view.proxied_variables()).for_each(|(name, value)| environment.set(name, value));
        environment.declare(request.grant)?;
        view.keep_secrets_from(&mut environment);
        let is_named = request
            .command
            .is_some_and(|it| it.directory.is_some() && !it.is_implied);
        let own = view.root.as_ref().and_then(|it| it.directory.clone());
        let own = own.filter(|_| !is_named);
        let mut program = Program {
            candidates: Vec::new(),
            arguments: Vec::new(),
            environment,
            directory: own
                .or(view.workspace.clone())
                .unwrap_or_else(|| view.home.clone()),
        };
        if let (Some(command), Some(root)) = (request.command, &view.root) {
            let is_heeded = !command.is_implied || root.directory.is_none();
            (program.directory).extend(command.get_current_dir().filter(|_| is_heeded));
            program.start_with(
                command,
                (command.arm == Arm::Shell).then(|| root.shell().into()),
            );
        } else if let Some(command) = request.command {
            program
                .aim_at(command, |path| view.shows(path))
                .ok_or_else(|| {
                    let recovery = "install one, or start the program itself with `stockade run`";
                    SandboxError::program_not_found("run a shell line", NO_SHELL, recovery)
                })?;
        }
        if view.workspace_at.is_some() {
            program.directory = view.inside(&program.directory);
        }
        Ok(program)
    }

    pub fn started(&self, backend: &'static str, guarantees: &Assurances) -> Started {
        Started {
            backend,
            guarantees: guarantees.clone(),
            env: self.environment.names(),
            program: self.arguments.first().map(Into::into).unwrap_or_default(),
        }
    }

    pub fn outcome(
        &self,
        backend: &str,
        status: Status,
        held: Assurances,
        of: &Command,
    ) -> Outcome {
        let mut outcome = Outcome::new(backend, status, held);
        (outcome.arm, outcome.env) = (of.arm, self.environment.names());
        outcome
    }

    /// A shell line gets the first shell whose real path `is_seen`. With `None`, there is none.
    pub(super) fn aim_at(
        &mut self,
        command: &Command,
        is_seen: impl Fn(&Path) -> bool,
    ) -> Option<()> {
        let is_usable = |path: &PathBuf| {
            path.is_absolute() && is_program(path) && path.real_path().is_ok_and(|it| is_seen(&it))
        };
        self.directory.extend(command.get_current_dir());
        let shell = match command.arm {
            Arm::Shell => Some(self.environment.shells().into_iter().find(is_usable)?),
            _ => None,
        };
        self.start_with(command, shell);
        Some(())
    }

    fn start_with(&mut self, command: &Command, shell: Option<PathBuf>) {
        let name = shell.map_or_else(|| command.program.clone(), Into::into);
        self.candidates = self.environment.candidates(&name);
        self.arguments = [name].into_iter().chain(command.args.clone()).collect();
    }

    /// Says why `execve` failed inside, from what can be seen of the program outside.
    pub fn cannot_start(&self, error: &io::Error, view: &View) -> SandboxError {
        let errno = Errno::from_io_error(error).unwrap_or(Errno::INVAL);
        let name = self.arguments.first().cloned().unwrap_or_default();
        let action = format!("run '{}'", name.display());
        let cause = io::Error::from(errno).to_string();
        let (subject, recovery) = match errno {
            Errno::NOENT if view.root.is_some() || (view.is_rearranged() && self.is_path()) => {
                let subject = "the sandbox has no such program, or lacks its interpreter or loader";
                let recovery = "check its name as it is inside, and PATH";
                return SandboxError::program_not_found(action, subject, recovery);
            }
            Errno::NOENT => {
                let (subject, recovery) = self.why_missing(view);
                return SandboxError::program_not_found(action, subject, recovery);
            }
            Errno::TOOBIG => {
                let recovery = "pass long input in a file or on standard input";
                return SandboxError::invalid_args(action, cause, recovery);
            }
            // A directory on PATH that cannot be searched gives this too, and so does Landlock.
            Errno::ACCESS if !view.is_rearranged() && self.is_out_of_view(view) => {
                let (subject, recovery) = self.why_missing(view);
                return SandboxError::program_not_found(action, subject, recovery);
            }
            Errno::ACCESS | Errno::PERM | Errno::ISDIR => (
                "it is not an executable file".into(),
                "make it one with chmod +x, or run it through its interpreter",
            ),
            Errno::NOEXEC => (
                "it is neither a program for this machine nor a script with a #! line".into(),
                "add a #! line, or run it through its interpreter",
            ),
            _ => (cause, "check that it runs outside the sandbox"),
        };
        SandboxError::program_not_executable(action, subject, recovery)
    }

    fn is_out_of_view(&self, view: &View) -> bool {
        match self.on_host().find(|path| view.shows(path)) {
            Some(script) => !flags_to_read(view, &script).is_empty(),
            None => !self.is_path() || self.on_host().any(|path| is_program(&path)),
        }
    }

    fn is_path(&self) -> bool {
        (self.arguments.first()).is_some_and(|name| is_path(name))
    }

    /// The real paths of the candidates that exist outside.
    fn on_host(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.candidates.iter().map(|path| self.directory.join(path));
        let existing = paths.filter(|path| path.is_file());
        existing.filter_map(|path| resolve(&path).ok().map(|found| found.path))
    }

    fn why_missing(&self, view: &View) -> (String, String) {
        let is_hidden = |path: &Path| path.ancestors().any(|at| view.hidden.contains(at));
        let found = self.on_host().find(|path| !is_hidden(path));
        match found {
            _ if view.is_hermetic && found.as_ref().is_none_or(|path| !view.shows(path)) => {
                let name = self.arguments.first().cloned().unwrap_or_default();
                let recovery = shell_words(["--tool", &name.to_string_lossy()]);
                (
                    "a hermetic run does not have it".into(),
                    format!("add {recovery}"),
                )
            }
            Some(path) => {
                // The spelling on PATH may pass through links, which a grant brings along.
                let mut spellings = self.candidates.iter().map(|at| self.directory.join(at));
                let named = spellings.find(|at| at.real_path().is_ok_and(|real| real == path));
                let flags = flags_to_read(view, named.as_ref().unwrap_or(&path));
                let subject = match view.shows(&path) {
                    true => {
                        "the interpreter or loader that it names is missing in the sandbox".into()
                    }
                    false => format!("{} is outside the sandbox's view", path.display()),
                };
                let recovery = match flags.is_empty() || view.is_hermetic {
                    true => "check its #! line, and grant the interpreter's directory with --read, or declare it with --tool".into(),
                    false => format!("add {}", shell_words(flags)),
                };
                (subject, recovery)
            }
            None => (
                "no such program was found".into(),
                "check its name and PATH; for a shell line, use `stockade sh`".into(),
            ),
        }
    }
}

/// Has the variables name things where the command finds them.
fn follow_moves(environment: &mut Environment, view: &View) {
    let mut change = |name: &str, more: Option<&PathBuf>| {
        let list = environment
            .get(name)
            .into_iter()
            .flat_map(std::env::split_paths);
        let list = list.map(|it| view.inside(&it)).chain(more.cloned());
        if let Some(list) = std::env::join_paths(list).ok().filter(|it| !it.is_empty()) {
            environment.set(name, list);
        }
    };
    if view.workspace_at.is_some() && view.root.is_none() {
        ["PATH", "HOME"]
            .into_iter()
            .for_each(|name| change(name, None));
    }
    (view.searched.iter()).for_each(|(name, directory)| change(name, Some(directory)));
}
