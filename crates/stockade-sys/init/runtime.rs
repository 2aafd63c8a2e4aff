//! What a C library would provide: the entry point, and the functions that the compiler calls.
//!
//! The loops are volatile so that they are not compiled into calls to themselves.

use core::arch::global_asm;

#[cfg(target_arch = "x86_64")]
global_asm!(".globl _start", "_start: xor ebp, ebp", "call {}", sym start);
#[cfg(target_arch = "aarch64")]
global_asm!(".globl _start", "_start: mov x29, xzr", "bl {}", sym start);

extern "C" fn start() -> ! {
    crate::main()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    crate::calls::exit(101)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    for index in 0..length {
        // SAFETY: the caller passes two ranges of `length` bytes.
        unsafe { to.add(index).write_volatile(from.add(index).read()) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, length: usize) -> *mut u8 {
    let words = length / 8;
    let word = u64::from_ne_bytes([byte as u8; 8]);
    let aligned = to.cast::<u64>().is_aligned();
    if aligned {
        for index in 0..words {
            // SAFETY: the word is aligned and lies within the caller's `length` bytes.
            unsafe { to.cast::<u64>().add(index).write_volatile(word) };
        }
    }
    for index in if aligned { words * 8 } else { 0 }..length {
        // SAFETY: the caller passes a range of `length` bytes.
        unsafe { to.add(index).write_volatile(byte as u8) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: the caller passes two ranges of `length` bytes.
    let at = |bytes: *const u8, index| i32::from(unsafe { bytes.add(index).read_volatile() });
    let mut differences = (0..length).map(|index| at(left, index) - at(right, index));
    differences.find(|difference| *difference != 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: the two functions have one contract.
    unsafe { memcmp(left, right, length) }
}
