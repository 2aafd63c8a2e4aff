//! Links CPython's shared libraries into one module, ahead of time.
//!
//! The libraries follow the WebAssembly tool conventions for dynamic linking. Here every address
//! becomes a constant and every call between them a direct one, which is faster to run. It also
//! leaves the memory as the only state, so that a snapshot is a copy of it.
//!
//! ```text
//! memory:  0 │ stack, growing down │ each library's data │ heap
//! ```

mod layout;
mod library;
mod merge;

use wasm_encoder::{
    ConstExpr, DataSection, ExportKind, ExportSection, MemorySection, MemoryType, Module,
};
use wasmtime::Result;

use layout::Layout;
use library::Library;

/// The exported function that relocates the data and runs the constructors.
pub const INITIALIZE: &str = "initialize";

const PAGE_BYTES: usize = 1 << 16;

/// The stack comes first, so that an overflow traps instead of overwriting data.
const STACK_BYTES: u32 = 4 << 20;

pub struct Program {
    /// A module that imports `env.memory`.
    pub code: Vec<u8>,
    /// What that memory holds before `INITIALIZE` runs.
    pub memory: Vec<u8>,
}

/// Functions that no library defines stay imports. So do those that are `overridden`, whose
/// definitions are exported, so that the runtime can call them in turn.
pub fn link(libraries: &[Vec<u8>], overridden: &[&str], exports: &[&str]) -> Result<Program> {
    let libraries = libraries.iter().map(|bytes| Library::parse(bytes));
    let libraries = libraries.collect::<Result<Vec<_>>>()?;
    let layout = Layout::new(&libraries, overridden)?;
    Ok(Program {
        code: merge::code(&libraries, &layout, &[exports, overridden].concat())?,
        memory: merge::memory(&libraries, &layout)?,
    })
}

/// A module that only exports a memory with these contents, which wasmtime maps copy-on-write.
/// The stack is left out: it is empty between calls.
pub fn memory_module(contents: &[u8]) -> Vec<u8> {
    let mut memories = MemorySection::new();
    memories.memory(memory_type(contents.len().div_ceil(PAGE_BYTES) as u64));
    let mut exports = ExportSection::new();
    exports.export("memory", ExportKind::Memory, 0);
    let mut data = DataSection::new();
    let above_stack = contents.iter().skip(STACK_BYTES as usize).copied();
    data.active(0, &constant(STACK_BYTES), above_stack);

    let mut module = Module::new();
    module.section(&memories).section(&exports).section(&data);
    module.finish()
}

fn memory_type(pages: u64) -> MemoryType {
    MemoryType {
        minimum: pages,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    }
}

fn constant(value: u32) -> ConstExpr {
    ConstExpr::i32_const(value.cast_signed())
}
