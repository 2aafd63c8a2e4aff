//! Decides where everything goes, and resolves each library's symbols to those places.

use std::collections::HashMap;

use wasmparser::{ConstExpr, ElementItems, ElementKind, ExternalKind, Import, Operator};
use wasmtime::error::Context;
use wasmtime::{Result, bail, ensure};

use super::library::Library;
use super::{PAGE_BYTES, STACK_BYTES};

/// What one library's indices mean in the linked module.
#[derive(Default)]
pub struct Placement {
    pub first_type: u32,
    pub functions: Vec<u32>,
    /// The value of each global; `None` is the stack pointer.
    pub globals: Vec<Option<u32>>,
    memory_base: u32,
    table_base: u32,
}

#[derive(Default)]
pub struct Layout<'a> {
    pub placements: Vec<Placement>,
    /// What is left for the runtime to provide, each with the index of its type.
    pub imports: Vec<(Import<'a>, u32)>,
    /// The function in each slot of the table. Slot 0 is the null pointer.
    pub table: Vec<u32>,
    pub memory_bytes: u32,
    pub functions: HashMap<&'a str, u32>,
    addresses: HashMap<&'a str, u32>,
    slots: HashMap<u32, u32>,
}

impl<'a> Layout<'a> {
    pub fn new(libraries: &[Library<'a>], overridden: &[&str]) -> Result<Self> {
        let mut layout = Layout::default();
        let mut placements = layout.allot(libraries);
        layout.number_functions(libraries, &mut placements, overridden)?;
        for (library, placement) in libraries.iter().zip(&placements) {
            layout.define_addresses(library, placement)?;
        }
        for (library, placement) in libraries.iter().zip(&mut placements) {
            layout.resolve_globals(library, placement)?;
            layout.fill_table(library, placement)?;
        }
        layout.placements = placements;
        Ok(layout)
    }

    fn allot(&mut self, libraries: &[Library]) -> Vec<Placement> {
        let (mut types, mut slots, mut address) = (0, 1_u32, STACK_BYTES);
        let mut placements = Vec::new();
        for library in libraries {
            let placement = Placement {
                first_type: types,
                memory_base: address.next_multiple_of(library.memory.alignment),
                table_base: slots.next_multiple_of(library.table.alignment),
                ..Placement::default()
            };
            types += library.types.len() as u32;
            slots = placement.table_base + library.table.size;
            address = placement.memory_base + library.memory.size;
            placements.push(placement);
        }
        let heap = address.next_multiple_of(16);
        self.memory_bytes = (heap + PAGE_BYTES as u32).next_multiple_of(PAGE_BYTES as u32);
        self.table = vec![0; slots as usize];
        self.addresses = HashMap::from([
            ("__stack_low", 0),
            ("__stack_high", STACK_BYTES),
            ("__heap_base", heap),
            ("__heap_end", self.memory_bytes),
        ]);
        placements
    }

    /// Imports come first in a module's numbering, so they are found before anything is numbered.
    fn number_functions(
        &mut self,
        libraries: &[Library<'a>],
        placements: &mut [Placement],
        overridden: &[&str],
    ) -> Result<()> {
        let mut defined = HashMap::new();
        let mut count = 0;
        for library in libraries {
            for export in library
                .exports
                .iter()
                .filter(|e| e.kind == ExternalKind::Func)
            {
                let own = (export.index).checked_sub(library.imported_functions.len() as u32);
                if let Some(own) = own {
                    defined.entry(export.name).or_insert(count + own);
                }
            }
            count += library.bodies.len() as u32;
        }

        let mut imported = HashMap::new();
        for (library, placement) in libraries.iter().zip(&*placements) {
            for &(import, ty) in &library.imported_functions {
                let key = (import.module, import.name);
                let linked = import.module == "env"
                    && defined.contains_key(import.name)
                    && !overridden.contains(&import.name);
                if !linked && !imported.contains_key(&key) {
                    imported.insert(key, self.imports.len() as u32);
                    self.imports.push((import, placement.first_type + ty));
                }
            }
        }

        let mut next = self.imports.len() as u32;
        self.functions = (defined.iter().map(|(&name, own)| (name, next + own))).collect();
        for (library, placement) in libraries.iter().zip(placements) {
            for (import, _) in &library.imported_functions {
                let index = match imported.get(&(import.module, import.name)) {
                    Some(&index) => index,
                    None => self.function(import.name)?,
                };
                placement.functions.push(index);
            }
            let end = next + library.bodies.len() as u32;
            placement.functions.extend(next..end);
            next = end;
        }
        Ok(())
    }

    pub fn function(&self, name: &str) -> Result<u32> {
        let index = self.functions.get(name).copied();
        index.with_context(|| format!("no library defines the function {name}"))
    }

    /// An exported global holds the offset of a variable within its library's data.
    fn define_addresses(&mut self, library: &Library<'a>, placement: &Placement) -> Result<()> {
        for export in &library.exports {
            if export.kind == ExternalKind::Global {
                let global =
                    &library.globals[export.index as usize - library.imported_globals.len()];
                let address = placement.memory_base + placement.evaluate(&global.init_expr)?;
                self.addresses.entry(export.name).or_insert(address);
            }
        }
        Ok(())
    }

    fn resolve_globals(&mut self, library: &Library, placement: &mut Placement) -> Result<()> {
        for import in &library.imported_globals {
            placement.globals.push(match (import.module, import.name) {
                ("env", "__stack_pointer") => None,
                ("env", "__memory_base") => Some(placement.memory_base),
                ("env", "__table_base") => Some(placement.table_base),
                ("GOT.func", name) => Some(self.slot(self.function(name)?)),
                ("GOT.mem", name) if self.addresses.contains_key(name) => {
                    Some(self.addresses[name])
                }
                (module, name) => bail!("no library defines {module}.{name}"),
            });
        }
        for global in &library.globals {
            ensure!(!global.ty.mutable, "a library keeps state in a global");
            let value = placement.evaluate(&global.init_expr)?;
            placement.globals.push(Some(value));
        }
        Ok(())
    }

    /// The pointer to a function, which is the same in every library that asks for it.
    fn slot(&mut self, function: u32) -> u32 {
        *self.slots.entry(function).or_insert_with(|| {
            self.table.push(function);
            self.table.len() as u32 - 1
        })
    }

    fn fill_table(&mut self, library: &Library, placement: &Placement) -> Result<()> {
        for element in &library.elements {
            let (ElementKind::Active { offset_expr, .. }, ElementItems::Functions(functions)) =
                (&element.kind, element.items.clone())
            else {
                bail!("a library has an unusual element segment");
            };
            for (slot, function) in (placement.evaluate(offset_expr)?..).zip(functions) {
                self.table[slot as usize] = placement.functions[function? as usize];
            }
        }
        Ok(())
    }
}

impl Placement {
    /// The value of a sum of constants and globals.
    pub fn evaluate(&self, expression: &ConstExpr) -> Result<u32> {
        let mut sum = 0_u32;
        for operator in expression.get_operators_reader() {
            sum = sum.wrapping_add(match operator? {
                Operator::I32Const { value } => value.cast_unsigned(),
                Operator::GlobalGet { global_index } => {
                    let value = self.globals.get(global_index as usize).copied();
                    value
                        .flatten()
                        .context("a constant depends on a variable")?
                }
                Operator::I32Add | Operator::End => 0,
                other => bail!("{other:?} in a constant"),
            });
        }
        Ok(sum)
    }
}
