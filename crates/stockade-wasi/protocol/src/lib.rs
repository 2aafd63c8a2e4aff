//! What the `stockade` library and the `stockade-wasi` runtime say to each other.
//!
//! This is no stable interface: both come from one release, and [`VERSION`] tells when they do not.
//!
//! ```text
//! stockade-wasi VERSION snapshot DIR    builds Python in DIR; a line of progress a step on stdout
//! stockade-wasi VERSION compile         a module on stdin, its machine code on stdout
//! stockade-wasi VERSION python DIR      \
//! stockade-wasi VERSION compiled FILE    > on descriptor 3: write LOADED, read a Job, write a Report
//! stockade-wasi VERSION module FILE     /
//! ```

use std::ffi::OsString;
use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The runtime's first argument. Change it with any message.
pub const VERSION: &str = "--protocol=1";

/// The runtime's socket to the library.
pub const CHANNEL_DESCRIPTOR: i32 = 3;

/// The byte that says that the report will not be [`Ending::Stale`]. Until it comes the library
/// leaves the caller's input alone, so that a second attempt loses none. To JSON it is white space.
pub const LOADED: u8 = b'\n';

/// The runtime's exit status when its first argument is not its own [`VERSION`].
pub const WRONG_VERSION: u8 = 64;

/// The exit status of `compile` when its input is no module that it can run.
pub const NOT_A_MODULE: u8 = 65;

/// The size of the largest module.
pub const MAX_MODULE_BYTES: u64 = 256 << 20;

/// One run of a guest. Its streams are the runtime's own.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// The guest's arguments, its own name first.
    pub args: Vec<OsString>,
    /// The guest's variables. They are not the runtime's, whose loader would obey some of them.
    pub environment: Vec<(OsString, OsString)>,
    /// The guest's current directory.
    pub directory: OsString,
    /// Everything that the guest can reach. Of two with one path, the later wins.
    pub mounts: Vec<Mount>,
    /// Symbolic links outside the mounts, each with its target, by which the guest may know them.
    pub links: Vec<(OsString, OsString)>,
    /// How much work the guest may do.
    pub fuel: u64,
    /// How many bytes of memory the guest may have.
    pub memory: u64,
}

/// A file or directory in the guest's view.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    /// Where the guest finds it: an absolute path without `..`.
    pub path: OsString,
    /// Where the runtime finds it. `None` is a new, empty directory.
    pub source: Option<OsString>,
    /// Whether the guest may change it.
    pub writable: bool,
}

/// How a run went. It is small enough for the socket's buffer, so writing it never blocks.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    /// How it ended.
    pub ending: Ending,
    /// The fuel that it used.
    pub fuel: u64,
    /// The first few things that it was refused.
    pub refused: Vec<Refused>,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The guest exited with this code.
    Exited(u8),
    /// The guest wrote to a standard stream that nobody reads any more.
    BrokenPipe,
    /// The guest used all of its fuel.
    FuelExhausted,
    /// The guest asked for more memory than it may have.
    OutOfMemory,
    /// The guest trapped.
    Trap(String),
    /// Nothing ran: there is no such file.
    NoModule,
    /// Nothing ran: the file is no module that the runtime can run.
    NotAModule(String),
    /// Nothing ran: the machine code is damaged, or was made for another engine or processor.
    Stale(String),
    /// Nothing ran: the guest cannot see its current directory, for this reason.
    NoDirectory(String),
    /// The runtime itself failed.
    Failed(String),
}

/// Something that the guest tried in vain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refused {
    /// It tried to change this file or directory, which is read-only.
    Write(String),
    /// It tried to open a socket or look up a name.
    Network,
    /// It ended for want of this, which the guest Python lacks.
    Absent(String),
}

/// Writes one message.
pub fn send(mut channel: impl Write, message: &impl Serialize) -> io::Result<()> {
    channel.write_all(&serde_json::to_vec(message)?)
}

/// Reads one message, without waiting for the channel to close.
pub fn receive<T: DeserializeOwned>(channel: impl Read) -> io::Result<T> {
    let mut reader = serde_json::Deserializer::from_reader(io::BufReader::new(channel));
    Ok(T::deserialize(&mut reader)?)
}
