//! Black-box tests: each drives the real `stockade` binary in a scratch world of its own.
//!
//! `docs/testing.md` says how to run them and how to add one.

#![cfg(target_os = "linux")]

#[macro_use]
mod support;

mod agents;
mod asking;
mod backends;
mod batch;
mod boxes;
mod conformance;
mod copied;
mod denials;
mod drafts;
mod git;
mod guards;
mod harness;
mod hermetic;
mod home;
mod interface;
mod judging;
mod library;
mod mcp;
mod network;
mod policy;
mod roots;
mod secrets;
mod settings;
mod setup;
mod wasi;
mod work;
