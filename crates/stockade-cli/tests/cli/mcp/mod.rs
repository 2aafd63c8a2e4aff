//! `stockade mcp`, driven as a client drives it, and the exec tool as a library.

pub mod client;

mod changes;
mod commands;
mod compact;
mod embedding;
mod endings;
mod host;
mod jobs;
mod network;
mod pressure;
mod protocol;
mod python;
mod sdk;
mod shared_draft;
