//! `setup`: shows the AppArmor profile, and asks before it changes the machine.

mod system;

use std::io::{IsTerminal, Write, stderr, stdin};
use std::path::{Path, PathBuf};

use stockade::SandboxError;
use stockade_policy::{printable, shell_words};
use stockade_sys::helper_file::HelperFile;

use crate::report;
use system::{PROFILE, System};

const WHAT_IT_OPENS: &str = "\
Every user of this machine can then make user namespaces, with or without Stockade, and so reach
the parts of the kernel that Ubuntu's restriction closes. A confined command still cannot.";

#[derive(clap::Args)]
pub struct Setup {
    /// Go ahead without asking
    #[arg(long)]
    yes: bool,
    /// Remove the profile and every installed helper
    #[arg(long)]
    remove: bool,
    /// Install the helper of this program, which was built with the library
    #[arg(long = "for", value_name = "PROGRAM", conflicts_with = "remove")]
    program: Option<PathBuf>,
    /// Change the system image in DIR, and load nothing into the kernel
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

impl Setup {
    pub fn run(self) -> Result<(), SandboxError> {
        let system = System::at(self.root.as_deref())?;
        match self.remove {
            true => self.remove(&system),
            false => self.install(&system),
        }
    }

    fn install(&self, system: &System) -> Result<(), SandboxError> {
        let program = self.program.as_deref().map(read_program).transpose()?;
        let helper = match &program {
            Some(bytes) => HelperFile::find_in(bytes),
            None => HelperFile::own().ok(),
        };
        let helper = helper.ok_or_else(|| bad_program("it holds no helper of Stockade's"))?;
        show(&format!(
            "Stockade's helper, which makes the namespaces, goes in {}\n\
             This profile goes in {}\n\n{PROFILE}\n{WHAT_IT_OPENS}",
            name(&system.path(&helper.path())),
            name(&system.profile()),
        ))?;
        if !system.has_apparmor_4() {
            report::say(
                "nothing was changed: only AppArmor 4 and later restrict user namespaces, and it \
                 is not installed. For a container, run this on its host",
            );
        } else if self.has_consent("install the profile")? {
            system.install(&helper)?;
            report::say("installed; check it with `stockade doctor`, without sudo");
        }
        Ok(())
    }

    fn remove(&self, system: &System) -> Result<(), SandboxError> {
        let files = system.installed()?;
        if files.is_empty() {
            report::say("nothing is installed");
            return Ok(());
        }
        let names: Vec<_> = files.iter().map(|file| name(file)).collect();
        show(&format!("These files go:\n  {}", names.join("\n  ")))?;
        if self.has_consent("remove the profile")? {
            system.remove(&files)?;
            report::say("removed");
        }
        Ok(())
    }

    /// Anyone may look. It is an error only if a change was asked for and cannot be made.
    fn has_consent(&self, action: &str) -> Result<bool, SandboxError> {
        let refuse = |subject, recovery: &str| Err(SandboxError::denied(action, subject, recovery));
        match (rustix::process::geteuid().is_root(), self.yes) {
            (true, true) => Ok(true),
            (true, false) if stdin().is_terminal() => Ok(ask(action)),
            (true, false) => refuse("there is no terminal to ask on", "add --yes"),
            (false, true) => refuse("only root can", &with_sudo()),
            (false, false) => {
                report::say(&format!("nothing was changed; to go on, {}", with_sudo()));
                Ok(false)
            }
        }
    }
}

fn ask(action: &str) -> bool {
    let _ = write!(stderr(), "stockade: {action}? [y/N] ");
    let mut answer = String::new();
    let _ = stdin().read_line(&mut answer);
    let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    if !agrees {
        report::say("nothing was changed");
    }
    agrees
}

/// The command is named in full, because sudo has a `PATH` of its own.
fn with_sudo() -> String {
    let own = std::env::current_exe().unwrap_or_else(|_| "stockade".into());
    let words = [own.into()].into_iter().chain(std::env::args_os().skip(1));
    let words: Vec<_> = words.map(|it| it.to_string_lossy().into_owned()).collect();
    let line = shell_words(words.iter().map(String::as_str));
    format!("run `sudo {line}`")
}

fn read_program(path: &Path) -> Result<Vec<u8>, SandboxError> {
    // A pipe or a device might never end.
    if !path.is_file() {
        return Err(bad_program(&format!("{} is not a file", path.display())));
    }
    std::fs::read(path).map_err(|error| bad_program(&format!("{}: {error}", path.display())))
}

fn bad_program(subject: &str) -> SandboxError {
    let recovery = "give --for a program or shared library that was built with Stockade's library";
    SandboxError::invalid_args("read the program's helper", subject, recovery)
}

fn name(path: &Path) -> String {
    printable(&path.to_string_lossy()).to_string()
}

fn show(text: &str) -> Result<(), SandboxError> {
    report::print(|out| writeln!(out, "{text}"))
}
