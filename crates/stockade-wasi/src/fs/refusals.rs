//! What a guest was refused, for the report.

use std::cell::RefCell;

use stockade_wasi_protocol::Refused;

use crate::guest::MESSAGE_CHARS;

/// With subjects of at most `MESSAGE_CHARS`, a report with this many never blocks.
const MOST: usize = 5;

#[derive(Default)]
pub struct Refusals(RefCell<Vec<Refused>>);

impl Refusals {
    pub fn add(&self, refused: Refused) {
        let mut list = self.0.borrow_mut();
        let fits = match &refused {
            Refused::Write(text) | Refused::Absent(text) => text.len() <= MESSAGE_CHARS,
            Refused::Network => true,
        };
        if fits && list.len() < MOST && !list.contains(&refused) {
            list.push(refused);
        }
    }

    pub fn list(&self) -> Vec<Refused> {
        self.0.borrow().clone()
    }
}
