//! The rules for imports. Each returns one message for each violation.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::imports::Import;
use crate::modules::{Modules, Segments};

/// Top-level modules outside `layers`, and imports that go up or through `lib.rs`.
pub fn against_layers(
    layers: &[&[&str]],
    modules: &Modules,
    imports: &BTreeSet<Import>,
) -> Vec<String> {
    let depth = |name: &str| layers.iter().position(|layer| layer.contains(&name));
    let unplaced = modules.keys().filter_map(|module| match &module[..] {
        [name] if depth(name).is_none() => Some(format!("{name} is in no layer")),
        _ => None,
    });
    let misdirected = imports.iter().filter_map(|import| {
        let from = import.from.first()?;
        let Some(to) = import.to.first() else {
            return Some(format!("{import} through lib.rs"));
        };
        (depth(to)? < depth(from)?).then(|| format!("{import}, but {to} is above {from}"))
    });
    unplaced.chain(misdirected).collect()
}

/// Cycles among the children of any module. Beneath `strict`, the parent's own file counts as one
/// of its children.
pub fn cycles(strict: &str, imports: &BTreeSet<Import>) -> Vec<String> {
    let mut graph = Graph::new();
    for import in imports {
        let pairs = import.from.iter().zip(&import.to);
        let shared = pairs.take_while(|(from, to)| from == to).count();
        let [from, to] = [&import.from, &import.to].map(|it| it.get(..=shared));
        let is_strict = shared > 0 && import.from[0] == strict;
        if is_strict || from.and(to).is_some() {
            // The parent's own file is a node of its own, apart from the parent as a whole.
            let own_file = [&import.from[..shared], &["self".to_owned()]].concat();
            let [from, to] = [from, to].map(|it| it.unwrap_or(&own_file).to_vec());
            graph.entry(from).or_default().entry(to).or_insert(import);
        }
    }

    let mut found = Vec::new();
    for (from, edges) in &graph {
        let ways = edges.keys().filter_map(|to| shortest_way(&graph, to, from));
        found.extend(ways.map(|way| [vec![from], way].concat()));
    }
    // One wrong import can close many cycles, of which the shortest says the most.
    found.sort_by_key(Vec::len);
    let mut reported = BTreeSet::new();
    let mut messages = Vec::new();
    for nodes in &found {
        if nodes.windows(2).any(|edge| reported.contains(edge)) {
            continue;
        }
        let names: Vec<_> = nodes.iter().map(|node| node.join("::")).collect();
        let mut message = format!("cycle: {}", names.join(" -> "));
        for edge in nodes.windows(2) {
            reported.insert(edge);
            message += &format!("\n    {}", graph[edge[0]][edge[1]]);
        }
        messages.push(message);
    }
    messages
}

/// Each edge has the first import that makes it.
type Graph<'a> = BTreeMap<Segments, BTreeMap<Segments, &'a Import>>;

fn shortest_way<'a>(
    graph: &'a Graph<'_>,
    start: &'a Segments,
    end: &Segments,
) -> Option<Vec<&'a Segments>> {
    let mut seen = BTreeSet::from([start]);
    let mut ways = VecDeque::from([vec![start]]);
    while let Some(way) = ways.pop_front() {
        let last = *way.last()?;
        if last == end {
            return Some(way);
        }
        let next = graph.get(last).into_iter().flat_map(BTreeMap::keys);
        ways.extend(
            next.filter(|it| seen.insert(it))
                .map(|it| [&way[..], &[it]].concat()),
        );
    }
    None
}

/// Imports by the top-level module `from` of any of `forbidden`.
pub fn between(from: &str, forbidden: &[&str], imports: &BTreeSet<Import>) -> Vec<String> {
    let is_in = |module: &Segments, name: &str| module.first().is_some_and(|it| it == name);
    (imports.iter())
        .filter(|it| is_in(&it.from, from) && forbidden.iter().any(|to| is_in(&it.to, to)))
        .map(Import::to_string)
        .collect()
}
