//! Finds a guest's machine code in the cache, or has the runtime make it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::fs::OFlags;
use sha2::{Digest, Sha256};
use stockade_policy::{GrantSet, Keep, SandboxError, Status};
use stockade_wasi_protocol::{self as protocol, MAX_MODULE_BYTES};

use super::cache::{Cache, CacheEntry};
use super::locate::Runtime;
use super::outcome::{no_module, not_a_module, runtime_failed};
use crate::backends::contract::Request;
use crate::base::resolve::resolve;
use crate::confined::native::Native;
use crate::request::Command;

const MODULE_FILE: &str = "module.cwasm";

/// A smaller module compiles too fast to be worth a word.
const SLOW_MODULE_BYTES: usize = 2 << 20;

/// What the runtime is to run.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Code {
    Python(CacheEntry),
    Compiled(CacheEntry),
    /// A module that only the sandbox can see as it is, which the runtime compiles there.
    InDraft(PathBuf),
}

impl Code {
    pub fn entry(&self) -> Option<&CacheEntry> {
        match self {
            Code::Python(entry) | Code::Compiled(entry) => Some(entry),
            Code::InDraft(_) => None,
        }
    }

    pub fn arguments(&self) -> [OsString; 3] {
        let (task, path) = match self {
            Code::Python(entry) => ("python", entry.path.clone()),
            Code::Compiled(entry) => ("compiled", entry.path.join(MODULE_FILE)),
            Code::InDraft(path) => ("module", path.clone()),
        };
        [protocol::VERSION.into(), task.into(), path.into()]
    }
}

pub(super) enum Unready {
    Refused(SandboxError),
    /// The command was cancelled, or its module could not be compiled within its limits.
    Ended(Status),
}

impl From<SandboxError> for Unready {
    fn from(error: SandboxError) -> Self {
        Unready::Refused(error)
    }
}

pub(super) struct Compiler<'a> {
    pub runtime: &'a Runtime,
    pub cache: &'a Cache,
    pub native: &'a Native,
    pub command: &'a Command,
}

impl Compiler<'_> {
    pub fn code(&self, grant: &GrantSet) -> Result<Code, Unready> {
        let Some(module) = self.command.module() else {
            return self.python().map(Code::Python);
        };
        let workspace = grant
            .workspace
            .as_ref()
            .and_then(|at| at.canonicalize().ok());
        let mut path = workspace.clone().unwrap_or_default();
        path.extend(self.command.get_current_dir().into_iter().chain([module]));
        if let (Keep::Named(_), Some(workspace)) = (&grant.keep, workspace)
            && resolve(&path).is_ok_and(|real| real.path.starts_with(workspace))
        {
            return Ok(Code::InDraft(path));
        }
        self.module(&read_module(&path, module)?, module)
            .map(Code::Compiled)
    }

    fn unusable(&self) -> impl Fn(io::Error) -> SandboxError {
        |error| self.cache.unusable(error)
    }

    fn announced<T>(&self, step: &str, work: impl FnOnce() -> T) -> T {
        self.command.report_progress(Some(step));
        let done = work();
        self.command.report_progress(None);
        done
    }

    fn python(&self) -> Result<CacheEntry, Unready> {
        let name = format!("python-{}", self.runtime.build);
        if let Some(entry) = self.cache.find(&name) {
            return Ok(entry);
        }
        self.announced("preparing Python, which is done once", || {
            let turn = self.cache.take_turn(|| !self.command.is_cancelled());
            let _turn =
                (turn.map_err(self.unusable())?).ok_or(Unready::Ended(Status::Cancelled))?;
            if let Some(entry) = self.cache.find(&name) {
                return Ok(entry);
            }
            let built = self.cache.begin().map_err(self.unusable())?;
            self.take_snapshot(&built.0)?;
            Ok((self.cache.publish(built, &name)).map_err(self.unusable())?)
        })
    }

    /// Unconfined, because no sandbox may write to the cache. Only the runtime's own code runs.
    fn take_snapshot(&self, directory: &Path) -> Result<(), Unready> {
        let failed = |error: io::Error| runtime_failed(None, &error.to_string());
        let (output, writer) = io::pipe().map_err(failed)?;
        let mut child = process::Command::new(&self.runtime.path)
            .args([protocol::VERSION, "snapshot"])
            .arg(directory)
            .env_clear()
            .stdin(Stdio::null())
            .stdout(writer)
            .stderr(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        let (sender, steps) = mpsc::channel();
        let mut lines = BufReader::new(output).lines().map_while(Result::ok);
        // Without the thread there is no display, and the wait below is all that is left.
        let _ = thread::Builder::new().spawn(move || lines.try_for_each(|line| sender.send(line)));
        while !self.command.is_cancelled() {
            match steps.recv_timeout(Duration::from_millis(50)) {
                Ok(step) => self.command.report_progress(Some(&step)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        if self.command.is_cancelled() {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(Unready::Ended(Status::Cancelled));
        }
        let ended = child.wait_with_output().map_err(failed)?;
        let said = String::from_utf8_lossy(&ended.stderr);
        match ended.status.code() {
            Some(0) => Ok(()),
            Some(1) => Err(self.cache.unusable(io::Error::other(said.trim())).into()),
            code => Err(runtime_failed(code, &format!("{} {said}", ended.status)).into()),
        }
    }

    fn module(&self, bytes: &[u8], given: &Path) -> Result<CacheEntry, Unready> {
        let name = format!("module-{}-{:x}", self.runtime.build, Sha256::digest(bytes));
        if let Some(entry) = self.cache.find(&name) {
            return Ok(entry);
        }
        let built = self.cache.begin().map_err(self.unusable())?;
        let output = File::create(built.0.join(MODULE_FILE)).map_err(self.unusable())?;
        let compile = || self.compile(bytes, output, given);
        if bytes.len() < SLOW_MODULE_BYTES {
            compile()?;
        } else {
            self.announced(&format!("compiling {}", given.display()), compile)?;
        }
        Ok((self.cache.publish(built, &name)).map_err(self.unusable())?)
    }

    /// The compiler reads an untrusted file, so it gets a sandbox with nothing in it.
    fn compile(&self, bytes: &[u8], output: File, given: &Path) -> Result<(), Unready> {
        let mut compiler = Command::new(&self.runtime.path)
            .args([protocol::VERSION, "compile"])
            .stdin(bytes)
            .stdout(output)
            .timeout(self.command.timeout);
        compiler.cancellation.clone_from(&self.command.cancellation);
        let nothing = GrantSet::new();
        let request = Request {
            own_files: vec![self.runtime.path.clone()],
            bare: true,
            ..Request::new(&compiler, &nothing)
        };
        let outcome = self.native.start(&request)?.finish(&compiler)?;
        let said = outcome.stderr_text();
        match outcome.exit_code() {
            Some(0) => Ok(()),
            Some(code) if code == i32::from(protocol::NOT_A_MODULE) => {
                Err(not_a_module(given, said.trim()).into())
            }
            None => Err(Unready::Ended(outcome.status)),
            code => Err(runtime_failed(code, &said).into()),
        }
    }
}

fn read_module(path: &Path, given: &Path) -> Result<Vec<u8>, SandboxError> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => no_module(given),
        _ => not_a_module(given, &error.to_string()),
    };
    // Opening a named pipe must not wait for a writer.
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
    let file = File::options().read(true).custom_flags(flags).open(path);
    let file = file.map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(not_a_module(given, "it is not a file"));
    }
    if metadata.len() > MAX_MODULE_BYTES {
        return Err(not_a_module(given, "it is larger than 256 MiB"));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    let read = file.take(MAX_MODULE_BYTES).read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(unreadable)
}
