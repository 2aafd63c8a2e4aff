//! Git through Stockade and `apply`, against git on the host.
