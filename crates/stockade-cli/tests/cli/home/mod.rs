//! Programs installed in a home directory.
