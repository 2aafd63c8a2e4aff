//! The C library's allocator.

/// Has every thread allocate from one heap. glibc otherwise adds heaps as threads come and go, up to
/// eight a core, so a process with short-lived threads goes on growing for a long time.
pub fn use_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a number, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
