//! The threads of a batch. Each reads a line, runs it and writes its answer, so no line waits in
//! memory, and a slow reader of the answers slows the batch.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, mpsc};
use std::thread;

use stockade::{Batch, Cancellation, SandboxError, Status};

use super::{Input, Output};
use crate::{report, signals};

/// What a shell reports of a program whose reader has gone.
const BROKEN_PIPE_STATUS: u8 = 141;

struct Shared {
    /// A worker holds this from the start of a line until it is answered.
    batch: RwLock<Option<Batch>>,
    cancellation: Cancellation,
    input: Mutex<Input>,
    output: Mutex<Output>,
}

/// Why a batch ends before its input does.
enum Stop {
    Signal(i32),
    ReaderGone,
    Failed(SandboxError),
}

/// Returns the exit status, once no command is left running.
pub fn run(batch: Batch, input: Input, output: Output, jobs: usize) -> Result<u8, SandboxError> {
    let shared = Arc::new(Shared {
        batch: RwLock::new(Some(batch)),
        cancellation: Cancellation::new(),
        input: Mutex::new(input),
        output: Mutex::new(output),
    });
    let ended = supervise(&shared, jobs);
    shared.cancellation.cancel();
    // The workers are not joined, because one may be waiting for input that never comes.
    (shared.batch.write().unwrap_or_else(PoisonError::into_inner)).take();
    lock(&shared.output).finish(matches!(ended, Err(Stop::Signal(_))));
    match ended {
        Ok(()) => Ok(0),
        Err(Stop::Signal(signal)) => Ok(Status::Signalled { signal }.exit_status()),
        Err(Stop::ReaderGone) => Ok(BROKEN_PIPE_STATUS),
        Err(Stop::Failed(error)) => Err(error),
    }
}

fn supervise(shared: &Arc<Shared>, jobs: usize) -> Result<(), Stop> {
    let no_thread = |error: io::Error| {
        let recovery = "lower --jobs, or raise the limit on threads";
        Stop::Failed(SandboxError::setup(
            "start the batch",
            error.to_string(),
            recovery,
        ))
    };
    let (sender, endings) = mpsc::channel();
    let signalled = sender.clone();
    signals::on_ending(move |signal| _ = signalled.send(Err(Stop::Signal(signal))))
        .map_err(no_thread)?;
    for _ in 0..jobs {
        let (shared, sender) = (shared.clone(), sender.clone());
        let work = move || _ = sender.send(shared.work());
        thread::Builder::new().spawn(work).map_err(no_thread)?;
    }
    endings.iter().take(jobs).collect()
}

impl Shared {
    fn work(&self) -> Result<(), Stop> {
        loop {
            let next = lock(&self.input).next().map_err(Stop::Failed)?;
            let batch = self.batch.read().unwrap_or_else(PoisonError::into_inner);
            let batch = batch.as_ref().filter(|_| !self.cancellation.is_cancelled());
            let (Some(line), Some(batch)) = (next, batch) else {
                return Ok(());
            };
            let answer = match &line.text {
                Ok(text) => &batch.answer(text, &self.cancellation),
                Err(refusal) => &**refusal,
            };
            lock(&self.output)
                .write(&line, answer)
                .map_err(|error| match error.kind() {
                    ErrorKind::BrokenPipe => Stop::ReaderGone,
                    _ => Stop::Failed(report::cannot_print(&error)),
                })?;
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
