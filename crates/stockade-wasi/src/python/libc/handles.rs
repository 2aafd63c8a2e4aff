//! The resources that the C library holds.

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::{Errno, Result};

use crate::fs::{Descriptor, Listing, standard_stream};
use crate::host::Event;

/// Each stands for a stream and for the pollable of that stream.
pub const STDIN: u32 = 1;
pub const STDOUT: u32 = 2;
pub const STDERR: u32 = 3;
/// The preopened `/`.
pub const ROOT: u32 = 4;
/// A pollable that is always ready, an error, or the network: things with no state.
pub const STATELESS: u32 = 5;

const FIRST_ALLOCATED: u32 = 6;
const MAX_ALLOCATED: usize = 16384;

pub enum Resource {
    Descriptor(Descriptor),
    Stream(FileStream),
    Listing(Listing),
    /// A pollable for a value of the monotonic clock.
    Timer(Duration),
}

pub struct FileStream {
    pub file: Arc<File>,
    /// `None` appends.
    pub position: Option<u64>,
}

pub struct Handles {
    root: Descriptor,
    allocated: Vec<Option<Resource>>,
}

impl Default for Handles {
    fn default() -> Self {
        Handles {
            root: Descriptor::Directory("/".into()),
            allocated: Vec::new(),
        }
    }
}

pub fn standard(handle: u32) -> Option<BorrowedFd<'static>> {
    standard_stream(handle.checked_sub(STDIN)?)
}

fn index(handle: u32) -> usize {
    handle.wrapping_sub(FIRST_ALLOCATED) as usize
}

impl Handles {
    pub fn is_empty(&self) -> bool {
        self.allocated.iter().all(Option::is_none)
    }

    pub fn insert(&mut self, resource: Resource) -> Result<u32> {
        let free = self.allocated.iter().position(Option::is_none);
        let index = free.unwrap_or(self.allocated.len());
        match self.allocated.get_mut(index) {
            Some(free) => *free = Some(resource),
            None if index < MAX_ALLOCATED => self.allocated.push(Some(resource)),
            None => return Err(Errno::MFILE),
        }
        Ok(FIRST_ALLOCATED + index as u32)
    }

    /// The fixed handles outlive this.
    pub fn remove(&mut self, handle: u32) {
        if let Some(slot) = self.allocated.get_mut(index(handle)) {
            *slot = None;
        }
    }

    pub fn descriptor(&self, handle: u32) -> Result<&Descriptor> {
        match self.allocated.get(index(handle)) {
            Some(Some(Resource::Descriptor(descriptor))) => Ok(descriptor),
            _ if handle == ROOT => Ok(&self.root),
            _ => Err(Errno::BADF),
        }
    }

    pub fn stream(&mut self, handle: u32) -> Result<&mut FileStream> {
        match self.allocated.get_mut(index(handle)) {
            Some(Some(Resource::Stream(stream))) => Ok(stream),
            _ => Err(Errno::BADF),
        }
    }

    pub fn listing(&mut self, handle: u32) -> Result<&mut Listing> {
        match self.allocated.get_mut(index(handle)) {
            Some(Some(Resource::Listing(listing))) => Ok(listing),
            _ => Err(Errno::BADF),
        }
    }

    pub fn event(&self, handle: u32) -> Event {
        match self.allocated.get(index(handle)) {
            Some(Some(Resource::Timer(time))) => Event::Time(*time),
            _ if handle == STDIN => Event::Readable(rustix::stdio::stdin()),
            _ => Event::AT_ONCE,
        }
    }
}
