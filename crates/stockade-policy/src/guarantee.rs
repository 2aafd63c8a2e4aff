use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use crate::SandboxError;

/// One axis of confinement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Guarantee {
    /// Writes through the workspace land on a copy.
    Filesystem,
    /// Outside the grant and the default view, nothing can be read or changed.
    Paths,
    /// Nothing but the granted destinations can be reached, host Unix sockets included.
    Network,
    /// Every descendant ends with the command, and also when Stockade is killed.
    ProcessTree,
    /// The command has an identity of its own, with no capabilities.
    User,
    /// CPU, memory and process ceilings are enforced on the whole tree.
    Resources,
}

impl Guarantee {
    /// The six axes that `all` names.
    pub const ALL: &[Guarantee] = &[
        Guarantee::Filesystem,
        Guarantee::Paths,
        Guarantee::Network,
        Guarantee::ProcessTree,
        Guarantee::User,
        Guarantee::Resources,
    ];

    /// The axes that a run requires unless they are waived.
    pub const REQUIRED: &[Guarantee] =
        &[Guarantee::Filesystem, Guarantee::Paths, Guarantee::Network];

    /// The name used in flags and results.
    pub fn name(self) -> &'static str {
        match self {
            Guarantee::Filesystem => "filesystem",
            Guarantee::Paths => "paths",
            Guarantee::Network => "network",
            Guarantee::ProcessTree => "process_tree",
            Guarantee::User => "user",
            Guarantee::Resources => "resources",
        }
    }

    /// Reads comma-separated axes, where `all` stands for the six.
    pub fn parse_list(text: &str) -> Result<Vec<Guarantee>, SandboxError> {
        let mut axes = Vec::new();
        for name in text.split(',').map(str::trim) {
            match name {
                "all" => axes.extend(Guarantee::ALL),
                name => axes.push(name.parse()?),
            }
        }
        Ok(axes)
    }
}

impl fmt::Display for Guarantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Guarantee {
    type Err = SandboxError;

    fn from_str(name: &str) -> Result<Self, SandboxError> {
        let axes = || Guarantee::ALL.iter().copied();
        axes().find(|axis| axis.name() == name).ok_or_else(|| {
            let names: Vec<_> = axes().map(Guarantee::name).collect();
            SandboxError::invalid_args(
                "read a guarantee",
                format!("'{name}' is not an axis"),
                format!("use {} or all", names.join(", ")),
            )
        })
    }
}

/// Whether one axis holds, and how or why not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assurance {
    /// Whether the guarantee holds.
    pub held: bool,
    /// The mechanism, when it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// A stable code such as `no_cgroup`, when it does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The same for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// What a guarantee that holds does not cover.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<Exception>,
}

/// One thing that a guarantee does not cover.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exception {
    /// The path or destination.
    pub subject: String,
    /// What is possible there.
    pub why: String,
}

impl Assurance {
    /// The guarantee holds, by this mechanism.
    pub fn held(by: impl Into<String>) -> Self {
        Assurance {
            held: true,
            by: Some(by.into()),
            reason: None,
            why: None,
            exceptions: Vec::new(),
        }
    }

    /// The guarantee does not hold.
    pub fn not_held(reason: impl Into<String>, why: impl Into<String>) -> Self {
        Assurance {
            held: false,
            by: None,
            reason: Some(reason.into()),
            why: Some(why.into()),
            exceptions: Vec::new(),
        }
    }

    /// Adds something that the guarantee does not cover.
    #[must_use]
    pub fn except(mut self, subject: impl Into<String>, why: impl Into<String>) -> Self {
        self.exceptions.push(Exception {
            subject: subject.into(),
            why: why.into(),
        });
        self
    }
}

/// How a backend answers. It is exhaustive on purpose, so that a new axis is a compile error in
/// every backend, and for that reason it is no part of the stable interface.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answers {
    pub filesystem: Assurance,
    pub paths: Assurance,
    pub network: Assurance,
    pub process_tree: Assurance,
    pub user: Assurance,
    pub resources: Assurance,
}

/// An answer for every axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assurances(pub(crate) [Assurance; Guarantee::ALL.len()]);

impl From<Answers> for Assurances {
    fn from(answers: Answers) -> Self {
        // In the order of `Guarantee`'s variants, which index it.
        Assurances([
            answers.filesystem,
            answers.paths,
            answers.network,
            answers.process_tree,
            answers.user,
            answers.resources,
        ])
    }
}

impl Assurances {
    /// No axis holds, all for one reason.
    pub fn none(reason: &str, why: &str) -> Self {
        Assurances(std::array::from_fn(|_| Assurance::not_held(reason, why)))
    }

    /// Replaces the answer for one axis.
    #[must_use]
    pub fn with(mut self, axis: Guarantee, assurance: Assurance) -> Self {
        self.0[axis as usize] = assurance;
        self
    }

    /// The answer for one axis.
    pub fn get(&self, axis: Guarantee) -> &Assurance {
        &self.0[axis as usize]
    }

    /// Whether one axis holds.
    pub fn holds(&self, axis: Guarantee) -> bool {
        self.get(axis).held
    }

    /// Every axis with its answer.
    pub fn iter(&self) -> impl Iterator<Item = (Guarantee, &Assurance)> {
        Guarantee::ALL.iter().copied().zip(&self.0)
    }
}

impl Serialize for Assurances {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(axis, answer)| (axis.name(), answer)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_answer_lands_on_its_own_axis() {
        let assurances = Assurances::from(Answers {
            filesystem: Assurance::held("filesystem"),
            paths: Assurance::held("paths"),
            network: Assurance::held("network"),
            process_tree: Assurance::held("process_tree"),
            user: Assurance::held("user"),
            resources: Assurance::held("resources"),
        });
        for (axis, answer) in assurances.iter() {
            assert_eq!(answer.by.as_deref(), Some(axis.name()));
            assert_eq!(assurances.get(axis), answer);
        }
    }

    #[test]
    fn reads_lists_of_axes() {
        assert_eq!(Guarantee::parse_list("all").unwrap(), Guarantee::ALL);
        assert_eq!(
            Guarantee::parse_list("user, process_tree").unwrap(),
            [Guarantee::User, Guarantee::ProcessTree]
        );
        for bad in ["", "user,", "net"] {
            let error = Guarantee::parse_list(bad).unwrap_err();
            assert_eq!(error.code(), "E_INVALID_ARGS");
        }
    }
}
