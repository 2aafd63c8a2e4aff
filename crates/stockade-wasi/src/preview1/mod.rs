//! `wasi_snapshot_preview1`, the interface of a wasip1 module.

mod abi;
mod directories;
mod files;
mod paths;
mod process;
mod table;

use std::ffi::OsString;

use rustix::io::Errno;
use stockade_wasi_protocol::{Ending, Job};
use wasmtime::{Caller, Engine, Extern, Linker, Result};

use crate::fs::Mounts;
use crate::guest::{Guest, Stop};
use crate::host::Host;
use crate::memory::Memory;
use table::Table;

const MODULE: &str = "wasi_snapshot_preview1";

#[derive(Default)]
pub struct Process {
    args: Vec<OsString>,
    environment: Vec<OsString>,
    table: Table,
    /// Set once a standard stream has lost its reader.
    broken_pipe: bool,
}

impl Process {
    pub fn new(job: &Job, mounts: &Mounts) -> Result<Self> {
        let assignment = |(name, value)| OsString::from_iter([name, "=".into(), value]);
        Ok(Process {
            args: job.args.clone(),
            environment: job.environment.iter().cloned().map(assignment).collect(),
            table: Table::new(job.directory.as_ref(), mounts)?,
            broken_pipe: false,
        })
    }
}

/// One call of a module. Each function of the interface is a method of the same name.
struct Call<'a> {
    memory: Memory<'a>,
    host: &'a Host,
    process: &'a mut Process,
}

fn call(
    mut caller: Caller<Guest<Process>>,
    function: impl FnOnce(&mut Call) -> Result<(), Errno>,
) -> Result<u32> {
    let (memory, guest) = match caller.get_export("memory") {
        Some(Extern::Memory(memory)) => memory.data_and_store_mut(&mut caller),
        _ => wasmtime::bail!("the module exports no `memory`"),
    };
    let result = function(&mut Call {
        memory: Memory(memory),
        host: &guest.host,
        process: &mut guest.abi,
    });
    if guest.abi.broken_pipe {
        // As SIGPIPE would: a program written for that never looks at the error.
        return Err(Stop(Ending::BrokenPipe).into());
    }
    Ok(result.map_or_else(abi::error_number, |()| 0))
}

macro_rules! define {
    ($linker:ident, $($name:ident($($arg:ident $(: $wide:ty)?),*);)*) => {$(
        $linker.func_wrap(
            MODULE,
            stringify!($name),
            |caller: Caller<Guest<Process>>, $($arg: define!(@type $($wide)?)),*| {
                call(caller, |call| call.$name($($arg),*))
            },
        )?;
    )*};
    (@type) => { u32 };
    (@type $wide:ty) => { $wide };
}

pub fn linker(engine: &Engine) -> Result<Linker<Guest<Process>>> {
    let mut linker = Linker::new(engine);
    // A parameter is a `u32` unless it says otherwise.
    define! { linker,
        args_get(pointers, text);
        args_sizes_get(count, size);
        environ_get(pointers, text);
        environ_sizes_get(count, size);
        clock_res_get(clock, out);
        clock_time_get(clock, precision: u64, out);
        poll_oneoff(subscriptions, events, count, out);
        proc_raise(signal);
        random_get(buffer, length);
        sched_yield();
        sock_accept(fd, flags, out);
        sock_recv(fd, vectors, count, flags, out, out_flags);
        sock_send(fd, vectors, count, flags, out);
        sock_shutdown(fd, how);

        fd_advise(fd, offset: u64, length: u64, advice);
        fd_allocate(fd, offset: u64, length: u64);
        fd_close(fd);
        fd_datasync(fd);
        fd_fdstat_get(fd, out);
        fd_fdstat_set_flags(fd, flags);
        fd_fdstat_set_rights(fd, base: u64, inheriting: u64);
        fd_filestat_get(fd, out);
        fd_filestat_set_size(fd, size: u64);
        fd_filestat_set_times(fd, accessed: u64, modified: u64, flags);
        fd_pread(fd, vectors, count, offset: u64, out);
        fd_pwrite(fd, vectors, count, offset: u64, out);
        fd_read(fd, vectors, count, out);
        fd_renumber(from, to);
        fd_seek(fd, offset: i64, whence, out);
        fd_sync(fd);
        fd_tell(fd, out);
        fd_write(fd, vectors, count, out);

        fd_prestat_dir_name(fd, buffer, length);
        fd_prestat_get(fd, out);
        fd_readdir(fd, buffer, length, cookie: u64, out);

        path_create_directory(fd, path, length);
        path_filestat_get(fd, lookup, path, length, out);
        path_filestat_set_times(fd, lookup, path, length, accessed: u64, modified: u64, flags);
        path_link(fd, lookup, path, length, new_fd, new_path, new_length);
        path_open(fd, lookup, path, length, open, base: u64, inheriting: u64, flags, out);
        path_readlink(fd, path, length, buffer, capacity, out);
        path_remove_directory(fd, path, length);
        path_rename(fd, path, length, new_fd, new_path, new_length);
        path_symlink(target, target_length, fd, path, length);
        path_unlink_file(fd, path, length);
    }
    linker.func_wrap(MODULE, "proc_exit", |code: u32| -> Result<()> {
        // As on Unix, only the low byte counts, except that a failure never becomes a success.
        let code = (code as u8).max(u8::from(code != 0));
        Err(Stop(Ending::Exited(code)).into())
    })?;
    Ok(linker)
}
