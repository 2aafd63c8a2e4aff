//! Sockets that are known for as long as anyone has them open, and are not kept open for it.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::event::{Timespec, epoll};
use rustix::io::Errno;

use super::Id;

pub struct Open(OwnedFd);

impl Open {
    pub fn new() -> io::Result<Open> {
        Ok(Open(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, socket: &OwnedFd, id: Id) -> io::Result<()> {
        let (data, once) = (epoll::EventData::new_u64(id), epoll::EventFlags::ONESHOT);
        match epoll::add(&self.0, socket, data, once) {
            Err(Errno::EXIST) => Ok(epoll::modify(&self.0, socket, data, once)?),
            added => Ok(added?),
        }
    }

    /// Some that neither listen nor are connected. Each is named once for each time it was added.
    pub fn idle(&self, most: usize) -> io::Result<Vec<Id>> {
        let mut events = Vec::with_capacity(most);
        let room = rustix::buffer::spare_capacity(&mut events);
        epoll::wait(&self.0, room, Some(&Timespec::default()))?;
        Ok(events.iter().map(|it| it.data.u64()).collect())
    }

    pub fn list(&self) -> io::Result<HashSet<Id>> {
        let listing = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", self.0.as_raw_fd()))?;
        let id = |line: &str| {
            let data = line.split_once("data:")?.1.split_whitespace().next()?;
            Id::from_str_radix(data, 16).ok()
        };
        Ok(listing.lines().filter_map(id).collect())
    }
}
