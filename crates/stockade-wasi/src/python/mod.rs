//! CPython as a guest.
//!
//! Starting CPython takes far longer than most scripts, so it is started once and its memory is
//! saved. The cache entry has three files: the interpreter's machine code, that memory, and the
//! standard library. A run maps the memory copy-on-write, so nothing passes from one to the next.

mod embedded;
mod interpreter;
mod libc;
mod link;
mod snapshot;

use std::ffi::OsString;
use std::path::Path;

use stockade_wasi_protocol::{Ending, Job, Mount, Refused, Report};
use wasmtime::Result;

use crate::channel::Channel;
use crate::engine;
use crate::engine::Stack;
use crate::guest::{self, Stop, failed};
use interpreter::Interpreter;
pub use snapshot::take_snapshot;

const CODE_FILE: &str = "python.cwasm";
const MEMORY_FILE: &str = "memory.cwasm";
const LIBRARY_FILE: &str = "python314.zip";

/// The guest's `sys.prefix`.
const PREFIX: &str = "/python";

/// What `finish` in driver.py answers to a `MemoryError`.
const OUT_OF_MEMORY: u32 = 256;

pub fn run(entry: &Path, channel: &Channel) -> Result<Report, Ending> {
    let engine = engine::new(Stack::PYTHON).map_err(failed)?;
    let code = engine::load(&engine, &entry.join(CODE_FILE))?;
    let memory = engine::load(&engine, &entry.join(MEMORY_FILE))?;
    channel.announce_loaded()?;
    let mut python = Interpreter::new(&code, &memory).map_err(failed)?;

    let result = engine::on_stack(Stack::PYTHON, || {
        if !channel.job_has_come() {
            let warm_up = python.system_attribute("_stockade_warm_up")?;
            python.call(warm_up, &[]).map(drop)?;
        }
        let mut job = channel.job().map_err(Stop)?;
        job.mounts.push(library_mount(entry));
        guest::admit(&mut python.store, &job)?;
        drive(&mut python, &job)
    });
    Ok(guest::report(python.store, result))
}

fn library_mount(entry: &Path) -> Mount {
    Mount {
        path: format!("{PREFIX}/lib/{LIBRARY_FILE}").into(),
        source: Some(entry.join(LIBRARY_FILE).into()),
        writable: false,
    }
}

/// The program is called from here and not from the driver, so that no frame lies beneath its own.
fn drive(python: &mut Interpreter, job: &Job) -> Result<u8> {
    let start = python.system_attribute("_stockade_start")?;
    let finish = python.system_attribute("_stockade_finish")?;
    let request = python.new_bytes(&request(job))?;
    let ran = match python.call(start, &[request])? {
        Ok(program) => {
            let ran = python.call(program, &[])?;
            // It holds the script's globals, whose finalisers are yet to run.
            python.release(program)?;
            ran
        }
        raised => raised,
    };
    let Ok(answer) = python.call(finish, ran.err().as_slice())? else {
        return Ok(1);
    };

    let answer = String::from_utf8_lossy(&python.read_bytes(answer)?).into_owned();
    let (status, absent) = answer.split_once(' ').unwrap_or_default();
    if !absent.is_empty() {
        let refusals = &python.store.data().host.mounts.refusals;
        refusals.add(Refused::Absent(absent.into()));
    }
    match status.parse() {
        Ok(OUT_OF_MEMORY) => Err(Stop(Ending::OutOfMemory).into()),
        status => Ok(status.map_or(1, |status| status as u8)),
    }
}

/// The directory, the number of arguments, the arguments, then names and values, between NULs.
fn request(job: &Job) -> Vec<u8> {
    let mut fields = vec![job.directory.clone(), job.args.len().to_string().into()];
    fields.extend(job.args.iter().cloned());
    fields.extend(
        job.environment
            .iter()
            .cloned()
            .flat_map(<[OsString; 2]>::from),
    );
    let fields: Vec<_> = fields.iter().map(|text| text.as_encoded_bytes()).collect();
    fields.join(&0)
}
