//! Follows each path to the module that defines its item.

use std::collections::BTreeSet;
use std::slice;

use crate::modules::{Modules, Segments};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub from: Segments,
    /// Empty for `lib.rs`.
    pub to: Segments,
    pub file: String,
    /// The path as the file writes it.
    pub written: String,
}

impl std::fmt::Display for Import {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} imports {}", self.file, self.written)
    }
}

/// Every import of one module by another.
///
/// A module that re-exports its own descendant's item only passes it on: it is neither an importer
/// nor imported. Any other module that a path goes through is imported too, and so is `lib.rs`.
pub fn imports(modules: &Modules) -> BTreeSet<Import> {
    let mut found = BTreeSet::new();
    for (from, module) in modules {
        for mention in &module.mentions {
            let mut through = Vec::new();
            // In code, a lone word is a variable or an imported item, and never a module.
            let is_lone = mention.binds.is_none() && mention.path.len() == 1;
            let is_passed_on = |name: &String| {
                (module.mentions.iter()).any(|it| it.is_reexport && it.binds.as_ref() == Some(name))
            };
            if is_lone && !is_passed_on(&mention.path[0]) {
                continue;
            }
            let Some(target) = resolve(modules, from, &mention.path, &mut through) else {
                continue;
            };
            if mention.is_reexport && target.module.starts_with(from) {
                continue;
            }
            through.retain(|it| it.is_empty() || !target.module.starts_with(it));
            // Naming a module uses nothing in it, but must not reach into another layer.
            if !target.is_module || target.module.first() != from.first() {
                through.push(target.module);
            }
            let from = with_a_file(modules, from);
            let others = through.iter().map(|it| with_a_file(modules, it));
            found.extend(others.filter(|to| *to != from).map(|to| Import {
                from: from.clone(),
                to,
                file: mention.file.clone(),
                written: mention.path.join("::"),
            }));
        }
    }
    found
}

struct Target {
    module: Segments,
    /// The path names `module` itself, and no item in it.
    is_module: bool,
}

/// Where `path` leads from `start`, if it stays in this crate. Each module whose `use` is followed
/// is added to `through`.
fn resolve(
    modules: &Modules,
    start: &[String],
    path: &[String],
    through: &mut Vec<Segments>,
) -> Option<Target> {
    let mut module = start.to_vec();
    for (index, segment) in path.iter().enumerate() {
        let child = [&module, slice::from_ref(segment)].concat();
        let is_child = modules.contains_key(&child);
        // `use time::time` and `use fs` do not refer to themselves.
        let binding = modules[&module]
            .mentions
            .iter()
            .find(|it| it.binds.as_ref() == Some(segment) && (it.path[0] != *segment || is_child));
        match (segment.as_str(), binding) {
            ("crate", _) => module.clear(),
            ("super", _) => drop(module.pop()),
            ("self", _) => {}
            (_, Some(binding)) if !is_child || index + 1 == path.len() => {
                through.push(module.clone());
                match resolve(modules, &module, &binding.path, through) {
                    Some(target) if target.is_module => module = target.module,
                    Some(target) => return Some(target),
                    // Another crate's item, which the module offers as its own.
                    None => return (index > 0).then_some(item_in(module)),
                }
            }
            _ if is_child => module = child,
            _ => return (index > 0).then_some(item_in(module)),
        }
    }
    Some(Target {
        module,
        is_module: true,
    })
}

fn item_in(module: Segments) -> Target {
    Target {
        module,
        is_module: false,
    }
}

/// `module`, or the one in whose file it is written.
fn with_a_file(modules: &Modules, module: &[String]) -> Segments {
    let mut module = module.to_vec();
    while modules[&module].files.is_empty() {
        module.pop();
    }
    module
}
