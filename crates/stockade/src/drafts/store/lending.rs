//! A large apply gives the real tree a second name for each new file, instead of a copy.
//!
//! The draft's name normally goes straight afterwards. If it stayed, a later run on the draft would
//! write through it to the real tree. So the draft is marked first, and no run starts on a marked
//! draft until it has files of its own again.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::StoredDraft;
use crate::base::files::{
    Kind, Node, copy_bytes, copy_owner, flush_file_system, permissions, remove_all, set_modified,
};
use crate::base::os::flush_directory;
use crate::base::os::fs::{CWD, fchmod, renameat};
use crate::drafts::layer::{Depth, Layer};

const LENT: &str = "lent";
const PARTIAL_COPY: &str = "copy.partial";

impl StoredDraft {
    pub fn mark_lent(&self) -> io::Result<()> {
        File::create(self.directory.join(LENT))?.sync_all()?;
        flush_directory(&self.directory)
    }

    /// Replaces with a copy each file that has a name outside the draft.
    pub fn end_lending(&self) -> io::Result<()> {
        if !self.directory.join(LENT).try_exists()? {
            return Ok(());
        }
        for root in &self.record.roots {
            let mut layer = self.layer(root)?;
            let mut names: HashMap<_, Vec<_>> = HashMap::new();
            for entry in layer.scan(Depth::Everything)? {
                let is_linked = |new: &Node| new.kind == Kind::File && new.has_other_names;
                if let Some(new) = entry.new.filter(is_linked) {
                    names.entry(new.inode).or_default().push((entry.path, new));
                }
            }
            // A file with several names in the draft is never lent.
            for names in names.values() {
                if let [(path, node)] = &names[..] {
                    self.replace_with_copy(&layer, path, *node)?;
                }
            }
            flush_file_system(layer.upper.root())?;
        }
        fs::remove_file(self.directory.join(LENT))
    }

    fn replace_with_copy(&self, layer: &Layer, path: &Path, node: Node) -> io::Result<()> {
        let partial = self.directory.join(PARTIAL_COPY);
        remove_all(&partial)?;
        let copy = File::create_new(&partial)?;
        copy_bytes(&layer.upper.file(path)?, &copy, node.size, &mut || Ok(()))?;
        copy_owner(&copy, node);
        fchmod(&copy, permissions(node.mode))?;
        set_modified(&copy, node.modified)?;
        let (parent, name) = layer.upper.locate(path)?;
        Ok(renameat(CWD, &partial, &*parent, name)?)
    }
}
