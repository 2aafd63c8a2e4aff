//! An overlay that a sandbox has mounted, as the process outside holds it.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

#[derive(Debug)]
pub struct Overlay {
    /// The real directory beneath it.
    pub root: PathBuf,
    pub context: OwnedFd,
    /// Only a tree whose changes count has one.
    pub mount: Option<OwnedFd>,
    pub is_read_only: bool,
    /// The host id under which entries must be made in it, if that is not this process's.
    pub owner: Option<u32>,
}

/// An overlay that the helper will send: its root, whether its changes count, and whether it is
/// read-only.
pub type Expected = (PathBuf, bool, bool);

impl Overlay {
    /// `sent` has the context and then the mount of each.
    pub fn pair(
        expected: impl Iterator<Item = Expected>,
        sent: Vec<Option<OwnedFd>>,
        owner: Option<u32>,
    ) -> Vec<Overlay> {
        let mut sent = sent.into_iter();
        let overlay = |(root, counts, is_read_only): Expected| {
            let (context, mount) = (sent.next()?, sent.next()?);
            let (context, mount) = (context?, mount.filter(|_| counts));
            Some(Overlay {
                root,
                context,
                mount,
                is_read_only,
                owner,
            })
        };
        expected.filter_map(overlay).collect()
    }

    /// Drops the names that it has cached, but for those in use, so that it looks beneath afresh.
    pub fn forget_names(&self) -> io::Result<()> {
        // Without this it would be asked to become writable, and a context that has failed is spent.
        if self.is_read_only {
            rustix::mount::fsconfig_set_flag(&self.context, c"ro")?;
        }
        Ok(rustix::mount::fsconfig_reconfigure(&self.context)?)
    }
}
