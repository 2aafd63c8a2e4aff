//! The name services of a statically linked program.
//!
//! Its C library would load the modules that `nsswitch.conf` names. Those belong to the machine's
//! own C library, and crash in another.

use std::ffi::CStr;

/// Has `database` use only these sources, which must be built in: `files` and `dns`. It does
/// nothing in a program that is linked dynamically.
#[cfg_attr(
    not(all(target_env = "gnu", target_feature = "crt-static")),
    allow(unused_variables)
)]
pub fn use_only(database: &CStr, sources: &CStr) {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                _: *const libc::c_char,
                _: *const libc::c_char,
            ) -> libc::c_int;
        }
        // SAFETY: both are texts that end in a NUL, and it keeps neither.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}
