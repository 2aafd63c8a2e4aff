//! Bounds-checked access to a guest's memory.

use std::ops::Range;

use rustix::io::{Errno, Result};

pub struct Memory<'a>(pub &'a mut [u8]);

fn range(address: u32, length: usize) -> Range<usize> {
    address as usize..(address as usize).saturating_add(length)
}

impl Memory<'_> {
    pub fn bytes(&self, address: u32, length: u32) -> Result<&[u8]> {
        let range = range(address, length as usize);
        self.0.get(range).ok_or(Errno::FAULT)
    }

    pub fn bytes_mut(&mut self, address: u32, length: u32) -> Result<&mut [u8]> {
        let range = range(address, length as usize);
        self.0.get_mut(range).ok_or(Errno::FAULT)
    }

    /// An array of `count` records of `N` bytes each.
    pub fn records<const N: usize>(&self, address: u32, count: u32) -> Result<&[[u8; N]]> {
        let range = range(address, (count as usize).saturating_mul(N));
        Ok(self.0.get(range).ok_or(Errno::FAULT)?.as_chunks().0)
    }

    pub fn put(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        let place = self.0.get_mut(range(address, bytes.len()));
        place.ok_or(Errno::FAULT)?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn put_u32(&mut self, address: u32, value: u32) -> Result<()> {
        self.put(address, &value.to_le_bytes())
    }

    pub fn put_u64(&mut self, address: u32, value: u64) -> Result<()> {
        self.put(address, &value.to_le_bytes())
    }
}

/// The little-endian number in a field of a record.
pub fn number(field: &[u8]) -> u64 {
    let bytes = field.iter().rev();
    bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))
}
