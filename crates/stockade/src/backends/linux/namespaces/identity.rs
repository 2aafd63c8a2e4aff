//! Who the command is, inside and on the host.

use rustix::process::{getegid, geteuid};

use super::purpose::Purpose;

/// The first of the host ids that root's commands get. By convention no account, container manager
/// or subordinate range uses these.
const FIRST_HOST_ID: u32 = 0x7000_0000;
const ID_COUNT: u32 = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Identity {
    /// An unprivileged caller's own ids.
    Caller,
    /// Root inside and nobody's uid outside, with id-mapped mounts for what is granted.
    Remapped,
    /// Root's own host uid, for this reason. It has no capability, but owns root's files.
    Root(String),
}

impl Identity {
    /// What a failure to make a namespace is put down to. Root may yet do as any user does.
    pub fn purpose(&self) -> Purpose {
        match self {
            Identity::Remapped => Purpose::Identity,
            _ => Purpose::Namespaces,
        }
    }

    /// The command's uid and gid on the host, unless they are the caller's.
    pub fn host_id(&self) -> Option<u32> {
        (*self == Identity::Remapped).then_some(FIRST_HOST_ID)
    }
}

/// The uid and gid maps that have only the caller's ids: as they are, or as root's.
pub(super) fn own_maps(as_root: bool) -> [String; 2] {
    let map = |id| format!("{} {id} 1", if as_root { 0 } else { id });
    [geteuid().as_raw(), getegid().as_raw()].map(map)
}

/// A map under which the files of `owner` belong to the command. Root's files take the place that
/// `owner` leaves, and everyone else's keep theirs.
pub(super) fn map_for(owner: u32) -> String {
    let vacated = owner.min(ID_COUNT - 1);
    let ranges = [
        (owner, 0, 1),
        (0, vacated, u32::from(owner != 0)),
        (1, 1, vacated.saturating_sub(1)),
        (vacated + 1, vacated + 1, ID_COUNT - 1 - vacated),
    ];
    let lines = ranges.iter().filter(|(_, _, count)| *count > 0);
    lines
        .map(|(file, inside, count)| format!("{file} {} {count}\n", FIRST_HOST_ID + inside))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn every_map_is_one_to_one_and_gives_the_owner_to_the_command() {
        for owner in [0, 1, 2, 1000, 65534, 65535, 65536, 1 << 20] {
            let mut map = HashMap::new();
            for line in map_for(owner).lines() {
                let fields: Vec<u32> = line.split(' ').map(|n| n.parse().unwrap()).collect();
                for offset in 0..fields[2] {
                    assert_eq!(map.insert(fields[1] + offset, fields[0] + offset), None);
                }
            }
            assert_eq!(map[&FIRST_HOST_ID], owner);
            let mut files: Vec<u32> = map.into_values().collect();
            files.sort();
            files.dedup();
            assert_eq!(files.len(), ID_COUNT as usize);
        }
    }
}
