//! An instance of CPython, driven through its C API.

use stockade_wasi_protocol::Job;
use wasmtime::error::Context;
use wasmtime::{Instance, Memory, Module, Result, Store, WasmParams, WasmResults, ensure};

use super::libc::{self, Libc};
use crate::guest::{self, Guest};

/// The functions of the libraries that the runtime calls.
pub const EXPORTS: &[&str] = &[
    "PyBytes_AsString",
    "PyBytes_FromStringAndSize",
    "PyBytes_Size",
    "PyErr_GetRaisedException",
    "PyObject_CallNoArgs",
    "PyObject_CallOneArg",
    "PyRun_SimpleStringFlags",
    "PySys_GetObject",
    "Py_DecRef",
    "Py_InitializeEx",
    "cabi_realloc",
];

/// The address of a Python object. Most references are never given back: an instance is used once.
#[derive(Clone, Copy)]
pub struct Object(u32);

pub struct Interpreter {
    pub store: Store<Guest<Libc>>,
    instance: Instance,
    memory: Memory,
}

impl Interpreter {
    /// Joins the interpreter's code to a module that holds its memory.
    pub fn new(code: &Module, memory: &Module) -> Result<Self> {
        let mut store = guest::store(code.engine(), Libc::default());
        store.set_fuel(u64::MAX)?;
        let memory = Instance::new(&mut store, memory, &[])?.get_memory(&mut store, "memory");
        let memory = memory.context("the snapshot has no memory")?;
        let instance = libc::instantiate(&mut store, code, memory)?;
        Ok(Interpreter {
            store,
            instance,
            memory,
        })
    }

    /// Starts CPython in a memory that holds only the libraries' data.
    pub fn boot(&mut self, job: &Job) -> Result<()> {
        // The constructors note the time, which must be zero for every run of the snapshot.
        self.invoke::<(), ()>(super::link::INITIALIZE, ())?;
        guest::admit(&mut self.store, job)?;
        let install_signal_handlers = 0;
        self.invoke("Py_InitializeEx", install_signal_handlers)
    }

    /// Uses up the free blocks of the heap. A run then allocates from new pages, side by side,
    /// instead of copying a page of the snapshot for each hole that it fills.
    pub fn fill_heap(&mut self) -> Result<()> {
        let size = self.memory().len();
        while self.memory().len() == size {
            self.place(&[])?;
        }
        Ok(())
    }

    pub fn memory(&self) -> &[u8] {
        self.memory.data(&self.store)
    }

    /// Runs `source` in `__main__`. An exception is printed.
    pub fn execute(&mut self, source: &str) -> Result<()> {
        let source = self.place(source.as_bytes())?;
        let status: i32 = self.invoke("PyRun_SimpleStringFlags", (source, 0))?;
        ensure!(status == 0, "Python raised an exception");
        Ok(())
    }

    pub fn system_attribute(&mut self, name: &str) -> Result<Object> {
        let address = self.place(name.as_bytes())?;
        let object = self.invoke("PySys_GetObject", address)?;
        ensure!(object != 0, "sys.{name} is missing");
        Ok(Object(object))
    }

    /// Calls `function` with no argument or one. The inner error is the exception that it raised.
    pub fn call(&mut self, function: Object, args: &[Object]) -> Result<Result<Object, Object>> {
        let returned = match args.first() {
            None => self.invoke("PyObject_CallNoArgs", function.0)?,
            Some(arg) => self.invoke("PyObject_CallOneArg", (function.0, arg.0))?,
        };
        Ok(match returned {
            0 => Err(Object(self.invoke("PyErr_GetRaisedException", ())?)),
            returned => Ok(Object(returned)),
        })
    }

    pub fn release(&mut self, object: Object) -> Result<()> {
        self.invoke("Py_DecRef", object.0)
    }

    pub fn new_bytes(&mut self, bytes: &[u8]) -> Result<Object> {
        let text = (self.place(bytes)?, u32::try_from(bytes.len())?);
        Ok(Object(self.invoke("PyBytes_FromStringAndSize", text)?))
    }

    /// Empty if `object` is no `bytes`.
    pub fn read_bytes(&mut self, object: Object) -> Result<Vec<u8>> {
        let address: u32 = self.invoke("PyBytes_AsString", object.0)?;
        let length: u32 = self.invoke("PyBytes_Size", object.0)?;
        let rest = self.memory().get(address as usize..).unwrap_or_default();
        Ok(rest.get(..length as usize).unwrap_or_default().into())
    }

    /// Copies `bytes` into the guest as a C string.
    fn place(&mut self, bytes: &[u8]) -> Result<u32> {
        let text = [bytes, &[0]].concat();
        let address: u32 = self.invoke("cabi_realloc", (0, 0, 1, u32::try_from(text.len())?))?;
        (self.memory).write(&mut self.store, address as usize, &text)?;
        Ok(address)
    }

    fn invoke<P: WasmParams, R: WasmResults>(&mut self, name: &str, params: P) -> Result<R> {
        let function = self.instance.get_typed_func(&mut self.store, name)?;
        function.call(&mut self.store, params)
    }
}
