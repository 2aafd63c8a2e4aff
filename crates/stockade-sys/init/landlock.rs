//! Making and enforcing a Landlock ruleset.

use crate::calls::{Owned, Result, call};
use crate::numbers::*;
use crate::wire::Fd;

pub fn new_ruleset(rights: u64, scopes: u64) -> Result<Owned> {
    let handled = [rights, 0, scopes];
    let size = size_of_val(&handled);
    Owned::from(call!(LANDLOCK_CREATE_RULESET, &handled, size, 0))
}

pub fn allow(ruleset: Fd, place: Fd, rights: u64) -> Result<()> {
    const PATH_BENEATH: i32 = 1;
    let rule = [rights, place as u64];
    call!(LANDLOCK_ADD_RULE, ruleset, PATH_BENEATH, &rule, 0).map(drop)
}

pub fn restrict(ruleset: Fd) -> Result<()> {
    call!(LANDLOCK_RESTRICT_SELF, ruleset, 0).map(drop)
}
