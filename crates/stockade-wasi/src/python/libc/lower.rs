//! Stores values in the guest as the canonical ABI lays them out.
//!
//! A tuple stands for a record, `Vec` for a list or string, and `u8` for an enum or flags.

use std::time::Duration;

use wasmtime::error::Context;
use wasmtime::{Caller, Result};

use super::{Call, Libc};
use crate::guest::Guest;

type Target<'a, 'b> = &'a mut Caller<'b, Guest<Libc>>;

pub trait Lower: Sized {
    const ALIGN: u32;
    const SIZE: u32;

    fn lower(self, guest: Target, address: u32) -> Result<()>;

    fn lower_all(values: Vec<Self>, guest: Target, address: u32) -> Result<()> {
        for (index, value) in (0..).zip(values) {
            value.lower(guest, address.wrapping_add(index * Self::SIZE))?;
        }
        Ok(())
    }
}

fn put(guest: Target, address: u32, bytes: &[u8]) -> Result<()> {
    Ok(Call::new(guest)?.memory.put(address, bytes)?)
}

const fn larger(a: u32, b: u32) -> u32 {
    if a > b { a } else { b }
}

impl Lower for u8 {
    const ALIGN: u32 = 1;
    const SIZE: u32 = 1;

    fn lower(self, guest: Target, address: u32) -> Result<()> {
        put(guest, address, &[self])
    }

    fn lower_all(bytes: Vec<u8>, guest: Target, address: u32) -> Result<()> {
        put(guest, address, &bytes)
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Lower for $number {
            const ALIGN: u32 = Self::SIZE;
            const SIZE: u32 = <$number>::BITS / 8;

            fn lower(self, guest: Target, address: u32) -> Result<()> {
                put(guest, address, &self.to_le_bytes())
            }
        }
    )*};
}
numbers!(u32, u64);

impl Lower for () {
    const ALIGN: u32 = 1;
    const SIZE: u32 = 0;

    fn lower(self, _: Target, _: u32) -> Result<()> {
        Ok(())
    }
}

macro_rules! record {
    ($($field:ident $index:tt),*) => {
        impl<$($field: Lower),*> Lower for ($($field,)*) {
            const ALIGN: u32 = {
                let mut align = 1;
                $(align = larger(align, $field::ALIGN);)*
                align
            };
            const SIZE: u32 = {
                let mut end = 0_u32;
                $(end = end.next_multiple_of($field::ALIGN) + $field::SIZE;)*
                end.next_multiple_of(Self::ALIGN)
            };

            fn lower(self, guest: Target, address: u32) -> Result<()> {
                let mut end = 0_u32;
                $(
                    end = end.next_multiple_of($field::ALIGN) + $field::SIZE;
                    self.$index.lower(guest, address.wrapping_add(end - $field::SIZE))?;
                )*
                Ok(())
            }
        }
    };
}
record!(A 0, B 1);
record!(A 0, B 1, C 2, D 3, E 4, F 5);

impl<T: Lower, E: Lower> Lower for Result<T, E> {
    const ALIGN: u32 = larger(T::ALIGN, E::ALIGN);
    const SIZE: u32 = (Self::ALIGN + larger(T::SIZE, E::SIZE)).next_multiple_of(Self::ALIGN);

    fn lower(self, guest: Target, address: u32) -> Result<()> {
        u8::from(self.is_err()).lower(guest, address)?;
        let payload = address.wrapping_add(Self::ALIGN);
        match self {
            Ok(value) => value.lower(guest, payload),
            Err(error) => error.lower(guest, payload),
        }
    }
}

/// Like a result, it is a variant of two cases.
impl<T: Lower> Lower for Option<T> {
    const ALIGN: u32 = <Result<(), T>>::ALIGN;
    const SIZE: u32 = <Result<(), T>>::SIZE;

    fn lower(self, guest: Target, address: u32) -> Result<()> {
        self.map_or(Ok(()), Err).lower(guest, address)
    }
}

impl<T: Lower> Lower for Vec<T> {
    const ALIGN: u32 = 4;
    const SIZE: u32 = 8;

    fn lower(self, guest: Target, address: u32) -> Result<()> {
        let count = u32::try_from(self.len())?;
        let size = count.checked_mul(T::SIZE).context("the list is too long")?;
        let allocate = guest.data().abi.allocate.clone();
        let allocate = allocate.context("no instance yet")?;
        let items = allocate.call(&mut *guest, (0, 0, T::ALIGN, size))?;
        T::lower_all(self, guest, items)?;
        (items, count).lower(guest, address)
    }
}

/// A `datetime`.
impl Lower for Duration {
    const ALIGN: u32 = <(u64, u32)>::ALIGN;
    const SIZE: u32 = <(u64, u32)>::SIZE;

    fn lower(self, guest: Target, address: u32) -> Result<()> {
        (self.as_secs(), self.subsec_nanos()).lower(guest, address)
    }
}
