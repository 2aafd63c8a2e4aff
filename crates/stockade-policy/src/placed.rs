use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file that is put in the copy of the workspace, and never in the real tree.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlacedFile {
    /// Where it goes, from the top of the workspace. It may not pass through `..` or a link.
    pub path: PathBuf,
    /// What it holds.
    pub contents: Arc<[u8]>,
    /// Whether to make it executable. A file that it replaces lends it its mode in any case.
    pub executable: bool,
}

impl PlacedFile {
    /// A file that is not made executable.
    pub fn new(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Self {
        PlacedFile {
            path: path.as_ref().into(),
            contents: contents.as_ref().into(),
            executable: false,
        }
    }
}

impl fmt::Debug for PlacedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("PlacedFile");
        fields.field("path", &self.path).finish_non_exhaustive()
    }
}
