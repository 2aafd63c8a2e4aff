//! Reads a crate's tree of modules, with the paths that each one names. Test code is left out.

use std::collections::BTreeMap;
use std::slice;

use crate::tokens::Token::{self, Mark, Separator, Text, Word};
use crate::tokens::tokens;

/// The text of each file, by its path beneath `src/`.
pub type Sources = BTreeMap<String, String>;

/// The segments of a path. A module's own starts beneath the crate's root.
pub type Segments = Vec<String>;

pub type Modules = BTreeMap<Segments, Module>;

/// One module on every platform at once: `#[cfg]` may give it several files.
#[derive(Default)]
pub struct Module {
    /// Empty for a module that is written inside its parent's file.
    pub files: Vec<String>,
    pub mentions: Vec<Mention>,
}

pub struct Mention {
    pub file: String,
    pub path: Segments,
    /// The name that a `use` binds. A path in code has none.
    pub binds: Option<String>,
    pub is_reexport: bool,
}

pub fn read(sources: &Sources) -> Modules {
    let mut reader = Reader {
        sources,
        modules: Modules::new(),
    };
    reader.file(&[], "lib.rs", "");
    reader.modules
}

struct Reader<'a> {
    sources: &'a Sources,
    modules: Modules,
}

impl Reader<'_> {
    /// The files of the children are in `directory`, which is empty or ends in a slash.
    fn file(&mut self, module: &[String], file: &str, directory: &str) {
        let files = &mut self.modules.entry(module.to_vec()).or_default().files;
        if !files.iter().any(|it| it == file) {
            files.push(file.to_owned());
            self.items(module, file, directory, &tokens(&self.sources[file]));
        }
    }

    fn items(&mut self, module: &[String], file: &str, directory: &str, mut rest: &[Token]) {
        let mut mentions = Vec::new();
        let mut mention = |path, binds, is_reexport| {
            mentions.push(Mention {
                file: file.to_owned(),
                path,
                binds,
                is_reexport,
            });
        };
        // What stands before the item that is being read.
        let (mut paths, mut is_public) = (Vec::new(), false);
        while !rest.is_empty() {
            match rest {
                [Mark('#'), Mark('['), ..] => {
                    let (attribute, after) = group(&rest[1..]);
                    paths.extend(path_attribute(attribute));
                    rest = after;
                    if !is_for_tests(attribute) {
                        continue;
                    }
                    rest = after_item(rest);
                }
                [Word(word), after @ ..] if word == "pub" => {
                    is_public = true;
                    rest = match after {
                        [Mark('('), ..] => group(after).1,
                        _ => after,
                    };
                    continue;
                }
                [Word(word), Word(name), after @ ..] if word == "mod" => {
                    let child = [module, slice::from_ref(name)].concat();
                    let beneath = format!("{directory}{name}/");
                    rest = after_item(after);
                    if after.first() == Some(&Mark('{')) {
                        self.items(&child, file, &beneath, group(after).0);
                    } else {
                        self.child_files(&child, file, &beneath, &paths);
                    }
                }
                [Word(word), after @ ..] if word == "use" && after.first() != Some(&Mark('<')) => {
                    rest = use_tree(after, Vec::new(), &mut |path, name| {
                        mention(path, Some(name), is_public);
                    });
                }
                // A field or a method, unless the dot ends a range.
                [Mark('.'), Mark('.'), after @ ..]
                | [Mark('.') | Separator, Word(_), after @ ..] => {
                    rest = after;
                }
                [Word(first), after @ ..] => {
                    let mut path = vec![first.clone()];
                    rest = after;
                    while let [Separator, Word(next), after @ ..] = rest {
                        path.push(next.clone());
                        rest = after;
                    }
                    mention(path, None, false);
                }
                _ => rest = &rest[1..],
            }
            (paths, is_public) = (Vec::new(), false);
        }
        let module = self.modules.entry(module.to_vec()).or_default();
        module.mentions.extend(mentions);
    }

    fn child_files(&mut self, child: &[String], parent: &str, beneath: &str, paths: &[String]) {
        for path in paths {
            let file = format!("{}{path}", directory_of(parent));
            self.file(child, &file, directory_of(&file));
        }
        let plain = format!("{}.rs", beneath.trim_end_matches('/'));
        for file in [plain, format!("{beneath}mod.rs")] {
            if self.sources.contains_key(&file) {
                self.file(child, &file, beneath);
            }
        }
        assert!(self.modules.contains_key(child), "no file for {beneath}");
    }
}

fn directory_of(file: &str) -> &str {
    file.trim_end_matches(|it| it != '/')
}

/// What is inside the bracket that `tokens` starts with, and what follows it.
fn group(tokens: &[Token]) -> (&[Token], &[Token]) {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        match token {
            Mark('(' | '[' | '{') => depth += 1,
            Mark(')' | ']' | '}') => depth -= 1,
            _ => {}
        }
        depth == 0
    });
    let end = end.expect("the brackets are balanced");
    (&tokens[1..end], &tokens[end + 1..])
}

fn after_item(mut tokens: &[Token]) -> &[Token] {
    loop {
        tokens = match tokens {
            [] | [Mark('}'), ..] => return tokens,
            [Mark(';'), after @ ..] => return after,
            [Mark('{'), ..] => return group(tokens).1,
            [Mark('(' | '['), ..] => group(tokens).1,
            [_, after @ ..] => after,
        };
    }
}

fn is_for_tests(attribute: &[Token]) -> bool {
    let starts = [tokens("cfg(test"), tokens("cfg(all(test")];
    starts.iter().any(|start| attribute.starts_with(start))
}

fn path_attribute(attribute: &[Token]) -> Option<String> {
    attribute.windows(3).find_map(|window| match window {
        [Word(key), Mark('='), Text(path)] if key == "path" => Some(path.clone()),
        _ => None,
    })
}

/// Gives each path in a `use` tree to `bind` with its name, and returns what follows the tree.
fn use_tree<'a>(
    mut rest: &'a [Token],
    mut path: Segments,
    bind: &mut dyn FnMut(Segments, String),
) -> &'a [Token] {
    loop {
        match rest {
            [Word(word), Word(name), after @ ..] if word == "as" => {
                bind(path, name.clone());
                return after;
            }
            [Word(word), ..] if word != "self" || path.is_empty() => path.push(word.clone()),
            [Word(_) | Separator, ..] => {}
            [Mark('{'), ..] => {
                let (mut inside, after) = group(rest);
                while !inside.is_empty() {
                    inside = use_tree(inside, path.clone(), bind);
                    inside = inside.get(1..).unwrap_or_default();
                }
                return after;
            }
            [Mark('*'), after @ ..] => {
                bind(path, "*".to_owned());
                return after;
            }
            _ => {
                let name = path.last().cloned().unwrap_or_default();
                bind(path, name);
                return rest;
            }
        }
        rest = &rest[1..];
    }
}
