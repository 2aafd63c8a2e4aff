//! Reading files out of the workspace as a command left it. It may have left anything there.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::Staging;
use crate::base::files::{Kind, LIST, Node, READ, Tree, read_at_most, widened};
use crate::base::text::some_of;
use crate::drafts::layer::{UPPER, is_opaque};
use crate::request::fetch::Part;
use crate::view::{Entry, View};

const MOST_FILES: usize = 1000;
const MOST_MIB: u64 = 64;
const MOST_EXAMINED: usize = 200_000;
const DEEPEST: usize = 64;

pub type Files = BTreeMap<String, Vec<u8>>;

struct Search<'a> {
    view: &'a View,
    top: &'a Path,
    real: &'a Tree,
    /// The run's upper directory or its copy.
    own: Option<&'a Tree>,
    files: Files,
    bytes: u64,
    examined: usize,
    /// The paths that matched and were left out, by the reason.
    left_out: BTreeMap<String, BTreeSet<String>>,
}

impl Staging {
    /// Call it once every process has ended. The sentences name whatever was left out.
    pub fn fetch(&self, globs: &[Vec<Part>], view: &View) -> (Files, Vec<String>) {
        let top = &self.record.workspace;
        let places = match (self.copy_of(top), self.tree_at(top)) {
            (Some(copy), _) => vec![Some(copy)],
            (None, Some(_)) => vec![
                Some(self.layer_of(top).join(UPPER)),
                self.origin_layer(top),
                Some(top.clone()),
            ],
            (None, None) => vec![Some(top.clone())],
        };
        let open = |place: PathBuf| Tree::open(&place);
        let opened: io::Result<Vec<_>> = places.into_iter().flatten().map(open).collect();
        let (layers, real) = match opened.and_then(|it| Ok((it, Tree::open(top)?))) {
            Ok(opened) => opened,
            Err(error) => return (Files::new(), vec![format!("nothing was fetched: {error}")]),
        };
        let (files, bytes, examined, left_out) = Default::default();
        let mut search = Search {
            view,
            top,
            real: &real,
            own: self.tree_at(top).and(layers.first()),
            files,
            bytes,
            examined,
            left_out,
        };
        let globs = globs.iter().map(Vec::as_slice).collect();
        search.visit("".as_ref(), &Vec::from_iter(&layers), globs);
        let sentence = |(why, paths): (&String, &BTreeSet<_>)| {
            format!("not fetched, since {why}: {}", some_of(paths.iter()))
        };
        (search.files, search.left_out.iter().map(sentence).collect())
    }
}

impl<'a> Search<'a> {
    /// `layers` are the trees that have a part of `directory`, from the top down.
    fn visit(&mut self, directory: &Path, layers: &[&'a Tree], mut globs: Vec<&[Part]>) {
        // `**` also matches no directory at all.
        let skipping = globs.iter().filter(|it| matches!(it[0], Part::AnyDepth));
        globs.extend(Vec::from_iter(skipping.map(|it| &it[1..])));
        globs.sort_by_key(|it| it.as_ptr());
        globs.dedup_by_key(|it| it.as_ptr());
        let names = match names_to_try(directory, layers, &globs) {
            Ok(names) => names,
            Err(error) => return self.leave_out(directory, error),
        };
        for name in names {
            self.examined += 1;
            if self.examined > MOST_EXAMINED {
                return self.leave_out(
                    directory,
                    format!("the search stops at {MOST_EXAMINED} names"),
                );
            }
            let matching = globs.iter().filter(|it| it[0].matches(&name));
            let (whole, deeper): (Vec<&[Part]>, _) = matching
                .map(|it| {
                    if let Part::AnyDepth = it[0] {
                        it
                    } else {
                        &it[1..]
                    }
                })
                .partition(|rest| rest.is_empty());
            let path = directory.join(name);
            if !whole.is_empty() || !deeper.is_empty() {
                let met = self.meet(&path, layers, !whole.is_empty(), deeper);
                met.unwrap_or_else(|error| self.leave_out(&path, error));
            }
        }
    }

    fn meet(
        &mut self,
        path: &Path,
        layers: &[&'a Tree],
        is_wanted: bool,
        deeper: Vec<&[Part]>,
    ) -> io::Result<()> {
        let absolute = self.top.join(path);
        let layers = match self.view.entries.at(&absolute) {
            _ if !self.view.shows(&absolute) => return Ok(()),
            Some(Entry::Read | Entry::Write) => &[self.real],
            _ => layers,
        };
        let Some((node, holders)) = look_up(path, layers)? else {
            return Ok(());
        };
        let (parent, name) = holders[0].locate(path)?;
        // Only the run's own files may have their modes changed.
        let is_own = self.own.is_some_and(|own| std::ptr::eq(own, holders[0]));
        let needed = |rights| if is_own { rights } else { 0 };
        match node.kind {
            Kind::Directory if deeper.is_empty() => Ok(()),
            Kind::Directory if path.iter().count() > DEEPEST => {
                Err(io::Error::other("it lies too deep"))
            }
            Kind::Directory => widened(&parent, name, node, needed(LIST), || {
                self.visit(path, &holders, deeper);
                Ok(())
            }),
            Kind::File if is_wanted => {
                let text = path
                    .to_str()
                    .ok_or(io::Error::other("its name is not UTF-8"))?;
                if self.files.len() >= MOST_FILES || node.size > (MOST_MIB << 20) - self.bytes {
                    return Err(io::Error::other(format!(
                        "the limit is {MOST_FILES} files and {MOST_MIB} MiB"
                    )));
                }
                let file = widened(&parent, name, node, needed(READ), || parent.file(name))?;
                self.bytes += node.size;
                self.files.insert(
                    text.replace(std::path::MAIN_SEPARATOR, "/"),
                    read_at_most(file, node.size)?,
                );
                Ok(())
            }
            _ if is_wanted => Err(io::Error::other("only regular files are")),
            _ => Ok(()),
        }
    }

    fn leave_out(&mut self, path: &Path, why: impl ToString) {
        let path = if path == "" {
            ".".into()
        } else {
            path.display().to_string()
        };
        self.left_out
            .entry(why.to_string())
            .or_default()
            .insert(path);
    }
}

fn names_to_try(
    directory: &Path,
    layers: &[&Tree],
    globs: &[&[Part]],
) -> io::Result<BTreeSet<OsString>> {
    let literal = |glob: &&[Part]| match &glob[0] {
        Part::Name(name, None) => Some(name.into()),
        _ => None,
    };
    if let Some(names) = globs.iter().map(literal).collect() {
        return Ok(names);
    }
    let lists: io::Result<Vec<_>> = layers.iter().map(|it| it.names(directory)).collect();
    Ok(lists?.into_iter().flatten().collect())
}

/// What an overlay of these layers would show at `path`, and the layers that have a part of it.
fn look_up<'a>(path: &Path, layers: &[&'a Tree]) -> io::Result<Option<(Node, Vec<&'a Tree>)>> {
    let (mut shown, mut holders) = (None, Vec::new());
    for &layer in layers {
        let Some(node) = layer.node(path)? else {
            continue;
        };
        if node.kind == Kind::Special || (shown.is_some() && !node.is_directory()) {
            break;
        }
        holders.push(layer);
        shown.get_or_insert(node);
        if !node.is_directory() || is_opaque(layer, path).unwrap_or(true) {
            break;
        }
    }
    Ok(shown.map(|node| (node, holders)))
}
