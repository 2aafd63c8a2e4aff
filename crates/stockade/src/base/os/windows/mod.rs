//! Windows as a Unix whose files all have one owner, no attributes and no mode but read-only.

pub mod fs;
pub mod io;
mod types;

pub mod fd {
    use std::fs::File;
    use std::os::windows::io::{AsHandle, BorrowedHandle};
    use std::sync::Arc;

    pub use std::os::windows::io::OwnedHandle as OwnedFd;

    /// With no handle, it stands for the current directory.
    #[derive(Clone, Copy, Debug)]
    pub struct BorrowedFd<'a>(pub Option<BorrowedHandle<'a>>);

    pub trait AsFd {
        fn as_fd(&self) -> BorrowedFd<'_>;
    }

    impl AsFd for BorrowedFd<'_> {
        fn as_fd(&self) -> BorrowedFd<'_> {
            *self
        }
    }

    impl AsFd for OwnedFd {
        fn as_fd(&self) -> BorrowedFd<'_> {
            BorrowedFd(Some(self.as_handle()))
        }
    }

    impl AsFd for File {
        fn as_fd(&self) -> BorrowedFd<'_> {
            BorrowedFd(Some(self.as_handle()))
        }
    }

    impl<T: AsFd + ?Sized> AsFd for &T {
        fn as_fd(&self) -> BorrowedFd<'_> {
            T::as_fd(self)
        }
    }

    impl<T: AsFd> AsFd for Arc<T> {
        fn as_fd(&self) -> BorrowedFd<'_> {
            T::as_fd(self)
        }
    }
}

pub mod path {
    pub trait Arg: AsRef<std::path::Path> {}

    impl<T: AsRef<std::path::Path>> Arg for T {}
}

pub mod process {
    use super::types::{Gid, OWNER, Uid};

    pub fn geteuid() -> Uid {
        Uid::from_raw(OWNER)
    }

    pub fn getegid() -> Gid {
        Gid::from_raw(OWNER)
    }
}

pub trait MetadataExt {
    fn uid(&self) -> u32 {
        types::OWNER
    }
}

impl MetadataExt for std::fs::Metadata {}
