//! What CPython's C library imports: the part of WASI 0.2 that it uses, in the canonical ABI.
//!
//! The library sees one preopened directory, `/`. That handle and those of the standard streams
//! are fixed numbers, so they mean the same to every instance of the snapshot.

mod filesystem;
mod handles;
mod lower;
mod stat;
mod streams;
mod system;

use wasmtime::error::Context;
use wasmtime::{Caller, Instance, Linker, Memory, Module, Result, Store, TypedFunc};

use crate::fs::Mounts;
use crate::guest::Guest;
use handles::Handles;

/// C functions for which CPython calls the runtime. WASI 0.2 loses exit codes and permission bits,
/// and the library would remember that the snapshot had no terminal.
pub const OVERRIDDEN: &[&str] = &[
    "_exit", "exit", "fstat", "fstatat", "isatty", "lstat", "stat",
];

#[derive(Default)]
pub struct Libc {
    handles: Handles,
    /// Of the file that was examined last.
    last_permissions: u32,
    memory: Option<Memory>,
    allocate: Option<TypedFunc<(u32, u32, u32, u32), u32>>,
}

impl Libc {
    pub fn holds_nothing(&self) -> bool {
        self.handles.is_empty()
    }
}

type Imports = Linker<Guest<Libc>>;

pub fn instantiate(
    store: &mut Store<Guest<Libc>>,
    code: &Module,
    memory: Memory,
) -> Result<Instance> {
    let mut linker = Linker::new(code.engine());
    linker.define(&*store, "env", "memory", memory)?;
    filesystem::define(&mut linker)?;
    stat::define(&mut linker)?;
    streams::define(&mut linker)?;
    system::define(&mut linker)?;
    // The rest are methods of sockets, which cannot be made.
    linker.define_unknown_imports_as_traps(code)?;
    let instance = linker.instantiate(&mut *store, code)?;
    let allocate = instance.get_typed_func(&mut *store, "cabi_realloc")?;
    let libc = &mut store.data_mut().abi;
    (libc.memory, libc.allocate) = (Some(memory), Some(allocate));
    Ok(instance)
}

/// One call of the C library.
struct Call<'a> {
    memory: crate::memory::Memory<'a>,
    mounts: &'a Mounts,
    handles: &'a mut Handles,
    last_permissions: &'a mut u32,
    host: &'a crate::host::Host,
}

impl<'a> Call<'a> {
    fn new(caller: &'a mut Caller<Guest<Libc>>) -> Result<Self> {
        let memory = caller.data().abi.memory.context("no instance yet")?;
        let (memory, guest) = memory.data_and_store_mut(caller);
        Ok(Call {
            memory: crate::memory::Memory(memory),
            mounts: &guest.host.mounts,
            handles: &mut guest.abi.handles,
            last_permissions: &mut guest.abi.last_permissions,
            host: &guest.host,
        })
    }
}

/// Defines functions of one interface. A parameter is a `u32` unless it says otherwise.
///
/// With `stores`, the value of each body is lowered to the address that comes as a last parameter.
/// With `returns`, it is a number or nothing, and is returned.
macro_rules! functions {
    ($linker:ident, $interface:literal, stores, $(
        $name:literal => |$call:ident $(, $arg:ident $(: $wide:ty)?)*| $body:expr;
    )*) => {$(
        $linker.func_wrap($interface, $name, |
            mut caller: wasmtime::Caller<crate::guest::Guest<super::Libc>>,
            $($arg: functions!(@type $($wide)?),)*
            out: u32
        | {
            let value = super::Call::new(&mut caller).map(|call| super::apply(call, |$call| $body))?;
            super::lower::Lower::lower(value, &mut caller, out)
        })?;
    )*};
    ($linker:ident, $interface:literal, returns, $(
        $name:literal => |$call:ident $(, $arg:ident $(: $wide:ty)?)*| $body:expr;
    )*) => {$(
        $linker.func_wrap($interface, $name, |
            mut caller: wasmtime::Caller<crate::guest::Guest<super::Libc>>,
            $($arg: functions!(@type $($wide)?),)*
        | super::Call::new(&mut caller).map(|call| super::apply(call, |$call| $body)))?;
    )*};
    (@type) => { u32 };
    (@type $wide:ty) => { $wide };
}
use functions;

/// Gives the body of a function its own scope for `?`.
fn apply<T>(mut call: Call, body: impl FnOnce(&mut Call) -> T) -> T {
    body(&mut call)
}
