//! Unnamed drafts that were stored uncounted, because their runs did not end in good order.

use std::io;

use crate::base::files::{Interruption, flush_changed, now};
use crate::drafts::layer::Depth;
use crate::drafts::store::{DraftStore, Holds, StoredDraft};
use crate::drafts::summary::Tally;

/// Counts each, drops those that change nothing, and returns a sentence for each that is news.
pub fn settle(store: &DraftStore, interruption: &Interruption) -> Vec<String> {
    let Ok(records) = store.records() else {
        return Vec::new();
    };
    let (mut notes, mut is_any_left) = (Vec::new(), false);
    for (name, record) in records {
        if !record.is_ok_and(|record| !record.named) || !store.is_unsettled(&name) {
            continue;
        }
        let draft = StoredDraft::hold(store, &name).ok().flatten();
        match draft.map(|draft| settle_one(draft, interruption)) {
            Some(Ok(note)) => notes.extend(note),
            // Whoever asks for the draft itself is told why.
            _ => is_any_left = true,
        }
    }
    if !is_any_left {
        store.flag_unsettled(false);
    }
    notes
}

fn settle_one(mut draft: StoredDraft, interruption: &Interruption) -> io::Result<Option<String>> {
    let Some(began) = draft.unsettled_since()?.filter(|_| !draft.record.named) else {
        return Ok(None);
    };
    draft.interruption = interruption.clone();
    let mut tally = Tally::new(&draft.record.workspace, began);
    let mut last_write = draft.record.finished;
    for root in &draft.record.roots {
        let mut layer = draft.layer(root)?;
        let entries = draft.settle(&mut layer, Some(began), Depth::Everything)?;
        tally.add(&layer, &entries);
        let files = entries.iter().flat_map(|entry| entry.new);
        let times = files.filter(|it| !it.is_directory()).map(|it| it.modified);
        let until = now();
        last_write = (times.filter(|time| *time <= until)).fold(last_write, i64::max);
    }
    interruption.check()?;
    let changes = tally.into_changes(false);
    if changes.total() == 0 {
        return draft.remove().map(|()| None);
    }
    flush_changed(&draft.directory, began)?;
    (draft.record.finished, draft.record.holds) = (last_write, Holds::of(&changes));
    draft.write_record()?;
    draft.mark_settled()?;
    let is_news = draft.record.cut_off && draft.record.holds != Holds::Caches;
    let name = &draft.name;
    Ok(is_news.then(|| format!("{}; see `stockade diff {name}`", note(name))))
}

pub fn note(draft: &str) -> String {
    format!(
        "draft {draft} holds what an earlier run wrote before it was cut off, which may be incomplete"
    )
}
