//! Writes the linked module and its first memory, as the layout says.

use std::convert::Infallible;

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    CodeSection, ElementSection, Elements, EntityType, ExportKind, ExportSection, Function,
    FunctionSection, GlobalSection, GlobalType, ImportSection, Instruction, Module, RefType,
    TableSection, TableType, TypeSection, ValType,
};
use wasmparser::{DataKind, Operator};
use wasmtime::{Result, bail};

use super::layout::{Layout, Placement};
use super::library::Library;
use super::{INITIALIZE, STACK_BYTES, constant, memory_type};

impl Reencode for &Placement {
    type Error = Infallible;

    fn type_index(&mut self, ty: u32) -> Result<u32, Error> {
        Ok(self.first_type + ty)
    }

    fn function_index(&mut self, function: u32) -> Result<u32, Error> {
        Ok(self.functions[function as usize])
    }

    /// The stack pointer is the only global that is left.
    fn global_index(&mut self, global: u32) -> Result<u32, Error> {
        match self.globals[global as usize] {
            None => Ok(0),
            Some(_) => Err(Error::InvalidConstExpr),
        }
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, Error> {
        if let Operator::GlobalGet { global_index } = operator
            && let Some(value) = self.globals[global_index as usize]
        {
            return Ok(Instruction::I32Const(value.cast_signed()));
        }
        utils::instruction(self, operator)
    }
}

pub fn code(libraries: &[Library], layout: &Layout, exported: &[&str]) -> Result<Vec<u8>> {
    let mut types = TypeSection::new();
    let mut functions = FunctionSection::new();
    let mut code = CodeSection::new();
    for (library, mut placement) in libraries.iter().zip(&layout.placements) {
        for ty in &library.types {
            types.ty().func_type(&placement.func_type(ty.clone())?);
        }
        for (&ty, body) in library.function_types.iter().zip(&library.bodies) {
            functions.function(placement.type_index(ty)?);
            placement.parse_function_body(&mut code, body.clone())?;
        }
    }

    let mut exports = ExportSection::new();
    for name in exported {
        exports.export(name, ExportKind::Func, layout.function(name)?);
    }
    let initialize = layout.imports.len() as u32 + functions.len();
    exports.export(INITIALIZE, ExportKind::Func, initialize);
    functions.function(types.len());
    types.ty().function([], []);
    code.function(&initializer(libraries, layout));

    let (tables, elements) = table(layout);
    let mut module = Module::new();
    module.section(&types).section(&imports(layout));
    module.section(&functions).section(&tables);
    module.section(&stack_pointer()).section(&exports);
    module.section(&elements).section(&code);
    Ok(module.finish())
}

fn imports(layout: &Layout) -> ImportSection {
    let mut imports = ImportSection::new();
    imports.import("env", "memory", memory_type(0));
    for (import, ty) in &layout.imports {
        imports.import(import.module, import.name, EntityType::Function(*ty));
    }
    imports
}

fn table(layout: &Layout) -> (TableSection, ElementSection) {
    let mut tables = TableSection::new();
    tables.table(TableType {
        element_type: RefType::FUNCREF,
        table64: false,
        minimum: layout.table.len() as u64,
        maximum: Some(layout.table.len() as u64),
        shared: false,
    });
    let mut elements = ElementSection::new();
    let functions = Elements::Functions(layout.table[1..].into());
    elements.active(None, &constant(1), functions);
    (tables, elements)
}

fn stack_pointer() -> GlobalSection {
    let ty = GlobalType {
        val_type: ValType::I32,
        mutable: true,
        shared: false,
    };
    let mut globals = GlobalSection::new();
    globals.global(ty, &constant(STACK_BYTES));
    globals
}

/// Every library's data is relocated before any constructor runs.
fn initializer(libraries: &[Library], layout: &Layout) -> Function {
    fn exported(library: &Library, name: &str) -> Option<u32> {
        let export = library.exports.iter().find(|export| export.name == name);
        export.map(|export| export.index)
    }
    let stages: [fn(&Library) -> Option<u32>; 3] = [
        |library| library.start,
        |library| exported(library, "__wasm_apply_data_relocs"),
        |library| exported(library, "_initialize"),
    ];
    let mut body = Function::new([]);
    for stage in stages {
        for (library, placement) in libraries.iter().zip(&layout.placements) {
            if let Some(function) = stage(library) {
                (body.instructions()).call(placement.functions[function as usize]);
            }
        }
    }
    body.instructions().end();
    body
}

pub fn memory(libraries: &[Library], layout: &Layout) -> Result<Vec<u8>> {
    let mut memory = vec![0; layout.memory_bytes as usize];
    for (library, placement) in libraries.iter().zip(&layout.placements) {
        for segment in &library.data {
            let DataKind::Active { offset_expr, .. } = &segment.kind else {
                bail!("a library has a passive data segment");
            };
            let address = placement.evaluate(offset_expr)? as usize;
            memory[address..][..segment.data.len()].copy_from_slice(segment.data);
        }
    }
    Ok(memory)
}
