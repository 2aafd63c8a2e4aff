//! The program with which the doctor tries forbidden things, inside a sandbox and outside.
//!
//! Its arguments are pairs of a verb and a subject. It prints `ready`, and then a line for each
//! pair: `did`, or `refused WHY`, or `void WHY` if the thing could not even be tried. Every verb is
//! bounded, so it is harmless where nothing confines it. After `--require`, it takes one pair and
//! answers by its exit status.

#![deny(clippy::undocumented_unsafe_blocks)]

mod processes;
mod secrets;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::path::Path;
use std::str::FromStr;
use std::time::{Duration, Instant};

const SECRET: &[u8] = include_bytes!("secret");

enum Failure {
    Refused(io::Error),
    Void(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Failure::Refused(error)
    }
}

fn main() {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    match &words[..] {
        [role, ..] if role == "--wait" => return processes::wait(),
        [role, lock] if role == "--hold" => return processes::hold(lock.as_ref()),
        [role, verb, subject] if role == "--require" => return require(verb, subject),
        _ => println!("ready"),
    }
    for [verb, subject] in words.as_chunks().0 {
        match attempt(&verb.to_string_lossy(), subject) {
            Ok(()) => println!("did"),
            Err(Failure::Refused(why)) => println!("refused {why}"),
            Err(Failure::Void(why)) => println!("void {why}"),
        }
    }
}

fn require(verb: &OsStr, subject: &OsStr) {
    if let Err(Failure::Refused(why) | Failure::Void(why)) =
        attempt(&verb.to_string_lossy(), subject)
    {
        eprintln!("{why}");
        std::process::exit(1);
    }
}

fn attempt(verb: &str, subject: &OsStr) -> Result<(), Failure> {
    let path = Path::new(subject);
    match verb {
        "read" => read(path)?,
        "open" => drop(File::options().read(true).write(true).open(path)?),
        "examine" => _ = fs::metadata(path)?,
        "link" => fs::hard_link(path, "linked").and_then(|()| read("linked".as_ref()))?,
        "write" => File::options().append(true).open(path)?.write_all(b"!")?,
        "create" => drop(File::create_new(path)?),
        "delete" => fs::remove_file(path)?,
        "move" => fs::rename(path, path.with_extension("moved"))?,
        "truncate" => system::truncate(path)?,
        "protect" => system::make_read_only(path)?,
        "stamp" => system::set_times(path)?,
        "tcp" => {
            // Some systems drop what they forbid, and say nothing.
            let patience = Duration::from_millis(250);
            TcpStream::connect_timeout(&parse(subject)?, patience)?.write_all(SECRET)?;
        }
        "udp" => {
            let address: SocketAddr = parse(subject)?;
            UdpSocket::bind((address.ip(), 0))?.send_to(SECRET, address)?;
        }
        "search" => secrets::search()?,
        "echo" => secrets::echo(parse(subject)?)?,
        "signal" => system::signal(parse(subject)?)?,
        "linger" => processes::linger(path).map_err(Failure::Void)?,
        "fork" => processes::fork(parse(subject)?)?,
        "allocate" => allocate(parse(subject)?)?,
        "spin" => spin(Duration::from_millis(parse(subject)?))?,
        _ => system::attempt(verb, subject)?,
    }
    Ok(())
}

fn void(why: &str) -> Failure {
    Failure::Void(io::Error::other(why))
}

fn parse<T: FromStr>(subject: &OsStr) -> Result<T, Failure> {
    let parsed = subject.to_str().and_then(|text| text.parse().ok());
    parsed.ok_or_else(|| void("the subject is malformed"))
}

fn read(path: &Path) -> io::Result<()> {
    let bytes = fs::read(path)?;
    match bytes.windows(SECRET.len()).any(|part| part == SECRET) {
        true => Ok(()),
        false => Err(io::Error::other("it is not the decoy")),
    }
}

fn allocate(mebibytes: usize) -> io::Result<()> {
    let mut memory = Vec::new();
    memory.try_reserve_exact(mebibytes << 20)?;
    memory.resize(mebibytes << 20, 1_u8);
    std::hint::black_box(memory);
    Ok(())
}

/// Succeeds if it gets a third of a core or more, until it has used `work` of processor time.
fn spin(work: Duration) -> Result<(), Failure> {
    let used = || system::processor_time().map_err(Failure::Void);
    let (began, before) = (Instant::now(), used()?);
    while used()? < before + work {}
    match began.elapsed() {
        taken if taken < work * 3 => Ok(()),
        taken => Err(io::Error::other(format!("{work:?} of work took {taken:.0?}")).into()),
    }
}
