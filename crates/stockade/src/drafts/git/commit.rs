//! The parts of a commit that a reviewer wants.

use super::Objects;
use crate::base::git::Id;

/// Tags may be of tags.
const MOST_TAGS: usize = 8;
const MOST_PARENTS: usize = 100;
const LONGEST_TEXT: usize = 200;

#[derive(Debug)]
pub struct Commit {
    pub id: Id,
    pub tree: Id,
    pub parents: Vec<Id>,
    /// A name and an address.
    pub author: String,
    pub subject: String,
    /// When it was committed, in seconds since 1970.
    pub time: i64,
}

impl Commit {
    /// The commit of this id, or the one that a tag of this id leads to.
    pub fn read(objects: &Objects, id: &Id) -> Option<Commit> {
        let mut id = id.clone();
        for _ in 0..MOST_TAGS {
            let object = objects.read(&id)?;
            let text = String::from_utf8_lossy(&object.body);
            let (header, message) = text.split_once("\n\n").unwrap_or((&text, ""));
            match object.kind {
                "commit" => return Commit::parse(id, header, message),
                "tag" => id = ids(header, "object ").next()?,
                _ => break,
            }
        }
        None
    }

    fn parse(id: Id, header: &str, message: &str) -> Option<Commit> {
        // A person is written `NAME <ADDRESS> SECONDS ZONE`.
        let person = |role| fields(header, role).next()?.rsplit_once("> ");
        let time = person("committer ").and_then(|(_, time)| time.split(' ').next()?.parse().ok());
        let author = person("author ").map(|(author, _)| format!("{author:.LONGEST_TEXT$}>"));
        let subject = message.lines().find(|line| !line.is_empty());
        Some(Commit {
            id,
            tree: ids(header, "tree ").next()?,
            parents: ids(header, "parent ").take(MOST_PARENTS).collect(),
            author: author.unwrap_or_default(),
            subject: format!("{:.LONGEST_TEXT$}", subject.unwrap_or_default()),
            time: time.unwrap_or_default(),
        })
    }
}

fn fields<'a>(header: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    (header.lines()).filter_map(move |line| line.strip_prefix(name))
}

fn ids<'a>(header: &'a str, name: &'a str) -> impl Iterator<Item = Id> {
    fields(header, name).filter_map(|hex| Id::parse(hex.as_bytes()))
}
