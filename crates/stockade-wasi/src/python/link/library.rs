//! The parts of one shared library.

use wasmparser::{
    Data, Dylink0Subsection, Element, Export, FuncType, FunctionBody, Global, Import, KnownCustom,
    Parser, Payload, TypeRef,
};
use wasmtime::Result;

#[derive(Default)]
pub struct Library<'a> {
    pub memory: Extent,
    pub table: Extent,
    pub types: Vec<FuncType>,
    /// Each with the index of its type.
    pub imported_functions: Vec<(Import<'a>, u32)>,
    pub imported_globals: Vec<Import<'a>>,
    pub function_types: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    pub elements: Vec<Element<'a>>,
    pub data: Vec<Data<'a>>,
}

/// How many bytes or table slots a library wants.
#[derive(Default)]
pub struct Extent {
    pub size: u32,
    pub alignment: u32,
}

fn all<T>(items: impl IntoIterator<Item = wasmparser::Result<T>>) -> Result<Vec<T>> {
    Ok(items.into_iter().collect::<Result<_, _>>()?)
}

impl<'a> Library<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut library = Library::default();
        for payload in Parser::new(0).parse_all(bytes) {
            library.add(payload?)?;
        }
        Ok(library)
    }

    fn add(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::CustomSection(section) => {
                if let KnownCustom::Dylink0(parts) = section.as_known() {
                    for part in parts {
                        if let Dylink0Subsection::MemInfo(needs) = part? {
                            self.memory = Extent {
                                size: needs.memory_size,
                                alignment: 1 << needs.memory_alignment,
                            };
                            self.table = Extent {
                                size: needs.table_size,
                                alignment: 1 << needs.table_alignment,
                            };
                        }
                    }
                }
            }
            Payload::ImportSection(imports) => {
                for import in all(imports.into_imports())? {
                    match import.ty {
                        TypeRef::Func(ty) => self.imported_functions.push((import, ty)),
                        TypeRef::Global(_) => self.imported_globals.push(import),
                        // The one memory and the one table.
                        _ => {}
                    }
                }
            }
            Payload::TypeSection(types) => self.types = all(types.into_iter_err_on_gc_types())?,
            Payload::FunctionSection(types) => self.function_types = all(types)?,
            Payload::GlobalSection(globals) => self.globals = all(globals)?,
            Payload::ExportSection(exports) => self.exports = all(exports)?,
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(elements) => self.elements = all(elements)?,
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::DataSection(data) => self.data = all(data)?,
            _ => {}
        }
        Ok(())
    }
}
