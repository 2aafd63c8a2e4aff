//! The system calls behind Stockade, and the helper program that sets up a sandbox.
