//! Pairs the halves of each move. A draft records only that one path lost its contents and another
//! gained some, and applying the first half alone would lose them.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::Class;
use crate::base::files::{Kind, Nanos, Node, Tree, next_data};
use crate::drafts::layer::{Layer, LayerEntry, beneath, position_of};

const CHUNK: u64 = 128 << 10;

/// The positions of two entries.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: usize,
    pub to: usize,
}

/// The entries that lose contents of one size, and those that gain some.
#[derive(Default)]
pub struct Candidates {
    pub sources: Vec<usize>,
    pub targets: Vec<usize>,
}

/// No ignore rule applies to one half of a move when the other is an edit.
pub fn mark(layer: &Layer, entries: &[LayerEntry], classes: &mut [Class]) {
    let is_ignored = |at: &usize| classes[*at].ignored_from.is_some();
    if !(0..entries.len()).any(|at| is_ignored(&at)) {
        return;
    }
    let is_mixed = |it: &Candidates| {
        let all = || it.sources.iter().chain(&it.targets);
        all().any(is_ignored) && !all().all(is_ignored)
    };
    let moves = find(layer, entries, classes, is_mixed).into_iter();
    let halves =
        moves.filter_map(
            |Move { from, to }| match [from, to].each_ref().map(is_ignored) {
                [false, true] => Some(to),
                [true, false] if entries[from].new.is_none() => Some(from),
                _ => None,
            },
        );
    for half in halves.collect::<Vec<_>>() {
        (classes[half].ignored_from, classes[half].is_moved) = (None, true);
    }
}

/// Reads only files whose size is on both sides, and of those only the groups that are wanted.
pub fn find(
    layer: &Layer,
    entries: &[LayerEntry],
    classes: &[Class],
    is_wanted: impl Fn(&Candidates) -> bool,
) -> Vec<Move> {
    let changed = || (1..entries.len()).filter(|at| entries[*at].listed_as().is_some());
    let size = |node: Node| if node.is_directory() { 0 } else { node.size };
    let mut by_size: BTreeMap<u64, Candidates> = BTreeMap::new();
    for at in changed().filter(|at| !classes[*at].is_internal(*at)) {
        if let Some(old) = entries[at].old {
            by_size.entry(size(old)).or_default().sources.push(at);
        }
    }
    if by_size.is_empty() {
        return Vec::new();
    }
    for at in changed() {
        if let Some(group) = (entries[at].new).and_then(|new| by_size.get_mut(&size(new))) {
            group.targets.push(at);
        }
    }
    let mut moves = Vec::new();
    for mut group in by_size.into_values() {
        if !group.targets.is_empty() && is_wanted(&group) {
            // Of several copies, one that is applied unasked keeps the contents best.
            let needs_asking = |at: &usize| (classes[*at].sensitive, classes[*at].ignored_from);
            group.targets.sort_by_key(needs_asking);
            pair_by_contents(layer, entries, &group, &mut moves);
        }
    }
    pair_within_directories(entries, &mut moves);
    pair_by_name(entries, classes, &mut moves);
    moves
}

fn pair_by_contents(
    layer: &Layer,
    entries: &[LayerEntry],
    group: &Candidates,
    moves: &mut Vec<Move>,
) {
    type Half<'a> = (usize, (u64, Option<Nanos>, Option<&'a OsStr>));
    let hashing = RandomState::new();
    let half = |tree, at: usize, node: Option<Node>| -> Option<Half> {
        let (path, node) = (&entries[at].path, node?);
        let contents = digest(layer, tree, path, node, hashing.build_hasher()).ok()?;
        Some((at, (contents, Some(node.modified), path.file_name())))
    };
    let targets = group.targets.iter();
    let targets = targets.filter_map(|at| half(&layer.upper, *at, entries[*at].new));
    let sources = group.sources.iter();
    let sources = sources.filter_map(|at| half(&layer.real, *at, entries[*at].old));
    let (mut sources, mut targets): (Vec<_>, Vec<_>) = (sources.collect(), targets.collect());
    // A move keeps the time and often the name, which tell files with the same contents apart.
    for (by_time, by_name) in [(true, true), (true, false), (false, true), (false, false)] {
        let key = |(_, (contents, time, name)): Half<'_>| {
            let name = name.filter(|_| by_name).map(OsStr::to_owned);
            (contents, time.filter(|_| by_time), name)
        };
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
        for target in &targets {
            waiting.entry(key(*target)).or_default().push_back(target.0);
        }
        let first = moves.len();
        sources.retain(|source| {
            let (from, entry) = (source.0, &entries[source.0]);
            // Without the time, an empty file is like any other, and an edited one was only copied.
            let has_contents = entry
                .old
                .is_some_and(|it| !it.is_directory() && it.size > 0);
            let may_pair = by_time || (has_contents && entry.new.is_none());
            let queue = waiting.get_mut(&key(*source)).filter(|_| may_pair);
            let to = queue.and_then(VecDeque::pop_front);
            moves.extend(to.map(|to| Move { from, to }));
            to.is_none()
        });
        let taken: HashSet<_> = moves[first..].iter().map(|it| it.to).collect();
        targets.retain(|(at, _)| !taken.contains(at));
    }
}

/// A hole and the zeros that it stands for give the same answer, and the hole is not read.
fn digest(
    layer: &Layer,
    tree: &Tree,
    path: &Path,
    node: Node,
    mut hasher: impl Hasher,
) -> io::Result<u64> {
    (node.kind as u8).hash(&mut hasher);
    if node.kind == Kind::Symlink {
        tree.link_target(path)?.hash(&mut hasher);
    } else if node.kind == Kind::File && node.size > 0 {
        let (mut file, mut chunk, mut position) = (&tree.file(path)?, Vec::new(), 0);
        while position < node.size
            && let Some(data) = next_data(file, position, node.size)?
        {
            position = data.start - data.start % CHUNK;
            file.seek(SeekFrom::Start(position))?;
            while position < data.end.max(data.start + 1) {
                layer.interruption.check()?;
                chunk.clear();
                file.take(CHUNK).read_to_end(&mut chunk)?;
                if chunk.iter().any(|byte| *byte != 0) {
                    (position, &chunk).hash(&mut hasher);
                }
                position += CHUNK;
            }
        }
    }
    Ok(hasher.finish())
}

/// Where a file went with its directory, so did the others there, even those edited since.
fn pair_within_directories(entries: &[LayerEntry], moves: &mut Vec<Move>) {
    let mut directories = BTreeMap::new();
    for &Move { mut from, mut to } in moves.iter() {
        while entries[from].path.file_name() == entries[to].path.file_name()
            && entries[entries[from].parent].new.is_none()
            && entries[entries[to].parent].old.is_none()
        {
            (from, to) = (entries[from].parent, entries[to].parent);
        }
        if entries[from].holds_changes {
            directories.entry(from).or_insert(to);
        }
    }
    for (old, new) in directories {
        let (old, new) = (&entries[old].path, &entries[new].path);
        let counterpart = |from: usize| {
            entries[from].listed_as()?;
            let path = new.join(entries[from].path.strip_prefix(old).ok()?);
            let to = position_of(entries, &path)?;
            Some(Move { from, to })
        };
        moves.extend(beneath(entries, old).filter_map(counterpart));
    }
}

/// A file that was moved and then edited is known only by its name, if just one new file has it.
fn pair_by_name(entries: &[LayerEntry], classes: &[Class], moves: &mut Vec<Move>) {
    let paired: HashSet<_> = moves.iter().flat_map(|it| [it.from, it.to]).collect();
    let is_file = |node: Option<Node>| node.is_some_and(|it| it.kind == Kind::File && it.size > 0);
    let mut by_name: HashMap<_, Candidates> = HashMap::new();
    let rest = entries.iter().enumerate().filter(|(at, entry)| {
        entry.differs && classes[*at].git_directory.is_none() && !paired.contains(at)
    });
    for (at, entry) in rest.clone() {
        if is_file(entry.old) && entry.new.is_none() && classes[at].ignored_from.is_none() {
            let group = by_name.entry(entry.path.file_name()).or_default();
            group.sources.push(at);
        }
    }
    for (at, entry) in rest.filter(|(_, it)| it.old.is_none() && is_file(it.new)) {
        if let Some(group) = by_name.get_mut(&entry.path.file_name()) {
            group.targets.push(at);
        }
    }
    for group in by_name.into_values() {
        if let ([from], [to]) = (&group.sources[..], &group.targets[..]) {
            let (from, to) = (*from, *to);
            moves.push(Move { from, to });
        }
    }
}
