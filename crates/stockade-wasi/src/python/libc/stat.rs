//! Gives `stat` and its relatives the permission bits, which WASI does not carry.
//!
//! Without them a script would see every file with mode 0, and write that into each archive.

use wasmtime::error::Context;
use wasmtime::{Caller, Extern, Result, WasmParams};

use super::{Call, Imports, Libc};
use crate::guest::Guest;
use crate::memory::number;

/// Where `st_mode` lies in wasi-libc's `struct stat`.
const MODE_OFFSET: u32 = 24;

pub fn define(linker: &mut Imports) -> Result<()> {
    for name in ["stat", "lstat", "fstat"] {
        linker.func_wrap(
            "env",
            name,
            move |caller: Caller<_>, file: u32, out: u32| {
                call_and_complete(caller, name, (file, out), out)
            },
        )?;
    }
    linker.func_wrap(
        "env",
        "fstatat",
        |caller: Caller<_>, fd: u32, path: u32, out: u32, flags: u32| {
            call_and_complete(caller, "fstatat", (fd, path, out, flags), out)
        },
    )?;
    Ok(())
}

/// Calls the library's own function, then adds the bits of the file that it asked about.
fn call_and_complete(
    mut caller: Caller<Guest<Libc>>,
    name: &str,
    params: impl WasmParams,
    out: u32,
) -> Result<i32> {
    let own = caller.get_export(name).and_then(Extern::into_func);
    let own = own.context("a wrapped function is not exported")?;
    *Call::new(&mut caller)?.last_permissions = 0;
    let status = own.typed(&caller)?.call(&mut caller, params)?;
    if status == 0 {
        let mut call = Call::new(&mut caller)?;
        let field = out.wrapping_add(MODE_OFFSET);
        let file_type = number(call.memory.bytes(field, 4)?) as u32;
        (call.memory).put_u32(field, file_type | *call.last_permissions)?;
    }
    Ok(status)
}
