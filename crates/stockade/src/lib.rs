//! Run code that you did not write under an explicit grant, and learn exactly what held.

#[allow(dead_code)]
mod places;
#[allow(dead_code, unused_imports)]
mod workspace;

pub use workspace::public::*;
