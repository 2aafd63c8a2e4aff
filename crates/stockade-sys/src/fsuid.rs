//! Making files in a user namespace that does not map this process's ids.

/// Does `work` with `id`, if there is one, as this thread's user and group for files. Root then has
/// no more rights to files than that user.
pub fn as_owner<T>(id: Option<u32>, work: impl FnOnce() -> T) -> T {
    struct Restore(u32, u32);
    impl Drop for Restore {
        fn drop(&mut self) {
            set(self.0, self.1);
        }
    }
    let _restore = id.map(|id| set(id, id)).map(|(uid, gid)| Restore(uid, gid));
    work()
}

/// Returns the ids that it replaced.
fn set(uid: u32, gid: u32) -> (u32, u32) {
    // SAFETY: neither call takes a pointer, and each changes only the calling thread.
    unsafe { (libc::setfsuid(uid) as u32, libc::setfsgid(gid) as u32) }
}
